#include "formats/tflite/packed_files.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "base/plan.h"
#include "base/zip/records.h"

namespace ferry::tflite {

SourcePtr withPackedFiles(SourcePtr model, const SourcePtr& source) {
  constexpr size_t width = sizeof(uint32_t);
  const std::string record = zip::endRecordOf(*source);
  const uint64_t directorySize = record.empty() ? 0 : zip::numberAt(record, zip::directorySizeField, width);
  if (directorySize == 0 || directorySize > source->size() - record.size()) return model;
  const uint64_t directoryStart = source->size() - record.size() - directorySize;
  std::string ending = readString(*source, directoryStart, directorySize);
  std::vector<size_t> fields;
  for (const zip::Entry& entry : zip::entriesOf(ending)) fields.push_back(entry.positionField);
  fields.push_back(ending.size() + zip::directoryPositionField);
  ending += record;

  // An archive that was simply joined on counts from its own start, so only differences between positions hold.
  uint64_t first = UINT32_MAX;
  for (const size_t field : fields) first = std::min(first, zip::numberAt(ending, field, width));
  const uint64_t filesSize = zip::numberAt(ending, fields.back(), width) - first;
  if (model->size() + filesSize >= UINT32_MAX) fail(ErrorCode::TooLarge, "packed files must lie in the first 4 GB");
  for (const size_t field : fields) {
    const auto moved = static_cast<uint32_t>(zip::numberAt(ending, field, width) - first + model->size());
    std::memcpy(ending.data() + field, &moved, sizeof moved);
  }
  auto file = std::make_shared<Plan>();
  file->append(std::move(model));
  file->append(rangeOf(source, directoryStart - filesSize, filesSize));
  file->append(ending);
  return file;
}

}  // namespace ferry::tflite
