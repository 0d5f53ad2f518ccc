#include "formats/tflite/packed_files.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "base/plan.h"

namespace ferry::tflite {
namespace {

// The sizes of the fixed parts of zip's records, and where their fields are.
namespace end_record {
constexpr std::string_view magic = "PK\5\6";
constexpr size_t size = 22, directorySize = 12, directoryPosition = 16, commentLength = 20;
}  // namespace end_record
namespace entry {
constexpr std::string_view magic = "PK\1\2";
constexpr size_t size = 46, nameLength = 28, extraLength = 30, commentLength = 32, filePosition = 42;
}  // namespace entry

template <class Number>
uint64_t numberAt(std::string_view bytes, size_t position) {
  Number number = 0;
  std::memcpy(&number, bytes.data() + position, sizeof number);
  return number;
}

// The record that ends an archive, with its comment; empty if the file is no archive.
std::string endRecordOf(const Source& file) {
  const uint64_t reach = std::min<uint64_t>(file.size(), end_record::size + UINT16_MAX);
  const std::string tail = readString(file, file.size() - reach, reach);
  const size_t start = tail.rfind(end_record::magic);
  if (start == std::string::npos || tail.size() - start < end_record::size) return {};
  const std::string record = tail.substr(start);
  return end_record::size + numberAt<uint16_t>(record, end_record::commentLength) == record.size() ? record : "";
}

// Where the directory holds the position of each file.
std::vector<size_t> positionFieldsOf(std::string_view directory) {
  std::vector<size_t> fields;
  for (size_t start = 0; start < directory.size();) {
    const std::string_view rest = directory.substr(start);
    if (rest.size() < entry::size || !rest.starts_with(entry::magic)) invalid("the model's packed files are damaged");
    fields.push_back(start + entry::filePosition);
    start += entry::size;
    for (const size_t length : {entry::nameLength, entry::extraLength, entry::commentLength})
      start += numberAt<uint16_t>(rest, length);
  }
  return fields;
}

}  // namespace

SourcePtr withPackedFiles(SourcePtr model, const SourcePtr& source) {
  const std::string record = endRecordOf(*source);
  const uint64_t directorySize = record.empty() ? 0 : numberAt<uint32_t>(record, end_record::directorySize);
  if (directorySize == 0 || directorySize > source->size() - record.size()) return model;
  const uint64_t directoryStart = source->size() - record.size() - directorySize;
  std::string ending = readString(*source, directoryStart, directorySize);
  std::vector<size_t> fields = positionFieldsOf(ending);
  fields.push_back(ending.size() + end_record::directoryPosition);
  ending += record;

  // An archive that was simply joined on counts from its own start, so only differences between positions hold.
  uint64_t first = UINT32_MAX;
  for (const size_t field : fields) first = std::min(first, numberAt<uint32_t>(ending, field));
  const uint64_t filesSize = numberAt<uint32_t>(ending, fields.back()) - first;
  if (model->size() + filesSize >= UINT32_MAX) fail(ErrorCode::TooLarge, "packed files must lie in the first 4 GB");
  for (const size_t field : fields) {
    const auto moved = static_cast<uint32_t>(numberAt<uint32_t>(ending, field) - first + model->size());
    std::memcpy(ending.data() + field, &moved, sizeof moved);
  }
  auto file = std::make_shared<Plan>();
  file->append(std::move(model));
  file->append(rangeOf(source, directoryStart - filesSize, filesSize));
  file->append(ending);
  return file;
}

}  // namespace ferry::tflite
