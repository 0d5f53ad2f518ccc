#include "formats/tflite/packed_files.h"

#include <algorithm>
#include <cstring>
#include <optional>

#include "base/error.h"
#include "base/plan.h"
#include "base/zip/records.h"

namespace ferry::tflite {
namespace {

constexpr size_t width = sizeof(uint32_t);

// The directory and the end record of an archive.
struct Ending {
  std::string bytes;
  std::vector<std::string> names;
  std::vector<size_t> positionFields;  // within `bytes`: of each file, and last of the directory
  // An archive that was simply joined on counts from its own start, so only differences between positions hold.
  uint64_t firstPosition = UINT32_MAX;
  uint64_t filesSize = 0;
};

std::optional<Ending> endingOf(const Source& file) {
  const std::string record = zip::endRecordOf(file);
  const uint64_t directorySize = record.empty() ? 0 : zip::numberAt(record, zip::directorySizeField, width);
  if (directorySize == 0 || directorySize > file.size() - record.size()) return std::nullopt;
  Ending ending{.bytes = readString(file, file.size() - record.size() - directorySize, directorySize)};
  if (!ending.bytes.starts_with("PK\1\2")) return std::nullopt;  // weights that only looked like an end record
  for (const zip::Entry& entry : zip::entriesOf(ending.bytes)) {
    ending.names.push_back(entry.name);
    ending.positionFields.push_back(entry.positionField);
  }
  ending.positionFields.push_back(ending.bytes.size() + zip::directoryPositionField);
  ending.bytes += record;
  for (const size_t field : ending.positionFields)
    ending.firstPosition = std::min(ending.firstPosition, zip::numberAt(ending.bytes, field, width));
  ending.filesSize = zip::numberAt(ending.bytes, ending.positionFields.back(), width) - ending.firstPosition;
  return ending;
}

}  // namespace

SourcePtr packedFilesOf(const SourcePtr& file) {
  const std::optional<Ending> ending = endingOf(*file);
  if (!ending) return nullptr;
  const uint64_t size = ending->filesSize + ending->bytes.size();
  return rangeOf(file, file->size() - size, size);
}

bool holdsFile(const Source& archive, std::string_view name) {
  const std::optional<Ending> ending = endingOf(archive);
  return ending && std::ranges::contains(ending->names, name);
}

SourcePtr withPackedFiles(SourcePtr model, const SourcePtr& archive) {
  std::optional<Ending> ending = endingOf(*archive);
  if (!ending) return model;
  if (model->size() + ending->filesSize >= UINT32_MAX)
    fail(ErrorCode::TooLarge, "packed files must lie in the first 4 GB");
  for (const size_t field : ending->positionFields) {
    const uint64_t position = zip::numberAt(ending->bytes, field, width);
    const auto moved = static_cast<uint32_t>(position - ending->firstPosition + model->size());
    std::memcpy(ending->bytes.data() + field, &moved, sizeof moved);
  }
  auto file = std::make_shared<Plan>();
  file->append(std::move(model));
  file->append(rangeOf(archive, 0, ending->filesSize));
  file->append(ending->bytes);
  return file;
}

}  // namespace ferry::tflite
