#include "formats/encodings/flatbuffer/flatbuffer_file.h"

#include <algorithm>

namespace ferry {
namespace {

using flatbuffers::soffset_t;
using flatbuffers::uoffset_t;
using flatbuffers::voffset_t;

constexpr uint64_t smallestSkipped = 4096;

// Follows offsets in a file that has not been verified. Position 0 stands for an absent field.
class Walker {
 public:
  explicit Walker(const Source& file) : file_(file) {}

  template <class Scalar>
  Scalar scalarAt(uint64_t position) const {
    Scalar value{};
    if (position > file_.size() || file_.size() - position < sizeof value) invalid("the file is damaged or truncated");
    file_.read(position, std::as_writable_bytes(std::span(&value, 1)));
    return value;
  }

  uint64_t follow(uint64_t position) const { return position + scalarAt<uoffset_t>(position); }

  uint64_t field(uint64_t table, voffset_t slot) const {
    const uint64_t vtable = table - static_cast<uint64_t>(int64_t{scalarAt<soffset_t>(table)});
    const voffset_t offset = slot != 0 && slot < scalarAt<voffset_t>(vtable) ? scalarAt<voffset_t>(vtable + slot) : 0;
    return offset ? table + offset : 0;
  }

 private:
  const Source& file_;
};

struct Survey {
  uint64_t tablesEnd;
  std::vector<std::pair<uint64_t, uint64_t>> skipped;  // begin and end
};

Survey survey(const Source& file, const PayloadFields& fields) {
  const Walker walker(file);
  Survey found{file.size()};
  const uint64_t listField = walker.field(walker.follow(0), fields.tables);
  if (!listField) return found;
  const uint64_t list = walker.follow(listField);
  const uint64_t count = walker.scalarAt<uoffset_t>(list);
  // All offsets first: going back and forth between the list and its tables would defeat the read window.
  std::vector<uint64_t> tables;
  for (uint64_t index = 1; index <= count; ++index) tables.push_back(walker.follow(list + index * sizeof(uoffset_t)));
  std::vector<uint64_t> vectors;
  for (const uint64_t table : tables) {
    if (const uint64_t data = walker.field(table, fields.data)) vectors.push_back(walker.follow(data));
    const uint64_t positionField = walker.field(table, fields.position);
    const uint64_t position = positionField ? walker.scalarAt<uint64_t>(positionField) : 0;
    // 0 and 1 are placeholders.
    if (position > 1) found.tablesEnd = std::min(found.tablesEnd, position);
  }
  std::ranges::sort(vectors);
  for (const uint64_t vector : vectors) {
    const uint64_t begin = vector + sizeof(uoffset_t);
    const uint64_t length = walker.scalarAt<uoffset_t>(vector);
    if (length >= smallestSkipped) found.skipped.emplace_back(begin, begin + length);
  }
  return found;
}

}  // namespace

FlatbufferFile::FlatbufferFile(SourcePtr file, const PayloadFields& fields) : file_(std::move(file)) {
  Survey found = survey(*file_, fields);
  const uint64_t size = std::min<uint64_t>(found.tablesEnd, FLATBUFFERS_MAX_BUFFER_SIZE - 1);
  size_ = memorySize(size);
  block_ = std::make_unique_for_overwrite<uint8_t[]>(size_);  // NOLINT(*-avoid-c-arrays)
  const auto block = std::as_writable_bytes(std::span(block_.get(), size_));
  found.skipped.emplace_back(size, size);
  uint64_t next = 0;
  for (const auto& [begin, end] : found.skipped) {
    const uint64_t stop = std::min(begin, size);
    if (next < stop) file_->read(next, block.subspan(next, stop - next));
    next = std::max(next, end);
  }
}

flatbuffers::Verifier FlatbufferFile::verifier() const {
  flatbuffers::Verifier::Options options;
  // Each table needs an offset of its own, unless the file shares subtrees to keep a reader busy.
  options.max_tables = static_cast<uoffset_t>(size_ / sizeof(uoffset_t));
  return flatbuffers::Verifier(block_.get(), size_, options);
}

SourcePtr FlatbufferFile::payload(const flatbuffers::Vector<uint8_t>* data) const {
  return data ? rangeOf(file_, positionOf(data->data()), data->size()) : rangeOf(file_, 0, 0);
}

Ints intsOf(const flatbuffers::Vector<int64_t>* field) {
  Ints values(itemsOf(field).size());
  std::copy_n(itemsOf(field).Data(), values.size() * sizeof(int64_t), reinterpret_cast<uint8_t*>(values.data()));
  return values;
}

}  // namespace ferry
