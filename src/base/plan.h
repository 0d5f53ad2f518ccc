// An output file as a list of pieces. Nothing is read or computed until the host pulls that part of the file.
#pragma once

#include "base/source.h"

namespace ferry {

class Plan final : public Source {
 public:
  void append(SourcePtr piece);
  void append(std::span<const std::byte> literal);
  void append(std::string_view literal) { append(std::as_bytes(std::span(literal))); }
  void appendZeros(size_t count) { append(Bytes(count)); }

  uint64_t size() const override { return size_; }
  void read(uint64_t offset, std::span<std::byte> out) const override;

 private:
  struct Piece {
    uint64_t start;
    Bytes literal;
    SourcePtr source;  // null for a literal
  };

  std::vector<Piece> pieces_;
  uint64_t size_ = 0;
};

}  // namespace ferry
