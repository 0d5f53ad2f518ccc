#include "base/plan.h"

#include <algorithm>

namespace ferry {

void Plan::append(SourcePtr piece) {
  const uint64_t size = piece->size();
  if (size == 0) return;
  pieces_.push_back({.start = size_, .source = std::move(piece)});
  size_ += size;
}

void Plan::append(std::span<const std::byte> literal) {
  if (literal.empty()) return;
  if (pieces_.empty() || pieces_.back().source) pieces_.push_back({.start = size_});
  Bytes& bytes = pieces_.back().literal;
  bytes.insert(bytes.end(), literal.begin(), literal.end());
  size_ += literal.size();
}

void Plan::read(uint64_t offset, std::span<std::byte> out) const {
  if (out.empty()) return;
  auto piece = std::ranges::upper_bound(pieces_, offset, {}, &Piece::start) - 1;
  for (; !out.empty(); ++piece) {
    const uint64_t within = offset - piece->start;
    const uint64_t size = piece->source ? piece->source->size() : piece->literal.size();
    const auto part = out.first(std::min<uint64_t>(out.size(), size - within));
    if (piece->source)
      piece->source->read(within, part);
    else
      std::copy_n(piece->literal.data() + within, part.size(), part.data());
    offset += part.size();
    out = out.subspan(part.size());
  }
}

}  // namespace ferry
