#include "formats/encodings/flatbuffer/flatbuffer_file.h"

#include <algorithm>

namespace ferry {
namespace {

using flatbuffers::soffset_t;
using flatbuffers::uoffset_t;
using flatbuffers::voffset_t;

constexpr uint64_t smallestSkipped = 4096;

}  // namespace

template <class Scalar>
Scalar PayloadSurvey::scalarAt(uint64_t position) const {
  Scalar value{};
  if (position > file_.size() || file_.size() - position < sizeof value) invalid("the file is damaged or truncated");
  file_.read(position, std::as_writable_bytes(std::span(&value, 1)));
  return value;
}

uint64_t PayloadSurvey::follow(uint64_t position) const { return position + scalarAt<uoffset_t>(position); }

uint64_t PayloadSurvey::positionOf(uint64_t table, Field field) const {
  if (table == 0 || field == 0) return 0;
  const uint64_t vtable = table - static_cast<uint64_t>(int64_t{scalarAt<soffset_t>(table)});
  const voffset_t offset = field < scalarAt<voffset_t>(vtable) ? scalarAt<voffset_t>(vtable + field) : 0;
  return offset ? table + offset : 0;
}

uint64_t PayloadSurvey::table(uint64_t parent, Field field) const {
  const uint64_t position = positionOf(parent, field);
  return position ? follow(position) : 0;
}

// All offsets at once: going back and forth between the list and its tables would defeat the read window.
std::vector<uint64_t> PayloadSurvey::tables(uint64_t parent, Field field) const {
  const uint64_t list = table(parent, field);
  const uint64_t count = list ? scalarAt<uoffset_t>(list) : 0;
  std::vector<uint64_t> found;
  for (uint64_t index = 1; index <= count; ++index) found.push_back(follow(list + index * sizeof(uoffset_t)));
  return found;
}

uint8_t PayloadSurvey::tag(uint64_t table, Field field) const {
  const uint64_t position = positionOf(table, field);
  return position ? scalarAt<uint8_t>(position) : 0;
}

void PayloadSurvey::addPayload(uint64_t table, Field field, uint64_t itemSize) {
  if (const uint64_t position = positionOf(table, field)) vectors_.emplace_back(follow(position), itemSize);
}

void PayloadSurvey::addPayloads(const PayloadFields& fields) {
  for (const uint64_t table : tables(root(), fields.tables)) {
    addPayload(table, fields.data);
    const uint64_t positionField = positionOf(table, fields.position);
    const uint64_t position = positionField ? scalarAt<uint64_t>(positionField) : 0;
    // 0 and 1 are placeholders.
    if (position > 1) tablesEnd_ = std::min(tablesEnd_, position);
  }
}

FlatbufferFile::FlatbufferFile(SourcePtr file, const PayloadFields& fields)
    : FlatbufferFile(std::move(file), [&](PayloadSurvey& survey) { survey.addPayloads(fields); }) {}

FlatbufferFile::FlatbufferFile(SourcePtr file, const std::function<void(PayloadSurvey&)>& findPayloads)
    : file_(std::move(file)) {
  PayloadSurvey survey(*file_);
  findPayloads(survey);
  const uint64_t size = std::min<uint64_t>(survey.tablesEnd_, FLATBUFFERS_MAX_BUFFER_SIZE - 1);
  size_ = memorySize(size);
  block_ = std::make_unique_for_overwrite<uint8_t[]>(size_);  // NOLINT(*-avoid-c-arrays)
  const auto block = std::as_writable_bytes(std::span(block_.get(), size_));
  uint64_t next = 0;
  const auto readUpTo = [&](uint64_t end) {
    if (const uint64_t stop = std::min(end, size); next < stop) file_->read(next, block.subspan(next, stop - next));
  };
  std::ranges::sort(survey.vectors_);
  for (const auto& [vector, itemSize] : survey.vectors_) {
    const uint64_t begin = vector + sizeof(uoffset_t);
    const uint64_t length = survey.scalarAt<uoffset_t>(vector) * itemSize;
    if (length < smallestSkipped) continue;
    readUpTo(begin);
    next = std::max(next, begin + length);
  }
  readUpTo(size);
}

flatbuffers::Verifier FlatbufferFile::verifier() const {
  flatbuffers::Verifier::Options options;
  // Each table needs an offset of its own, unless the file shares subtrees to keep a reader busy.
  options.max_tables = static_cast<uoffset_t>(size_ / sizeof(uoffset_t));
  return flatbuffers::Verifier(block_.get(), size_, options);
}

Ints intsOf(const flatbuffers::Vector<int64_t>* field) {
  Ints values(itemsOf(field).size());
  std::copy_n(itemsOf(field).Data(), values.size() * sizeof(int64_t), reinterpret_cast<uint8_t*>(values.data()));
  return values;
}

}  // namespace ferry
