#include "formats/tflite/write/file_writer.h"

#include <algorithm>

#include "base/error.h"
#include "formats/encodings/packing.h"
#include "formats/tflite/metadata.h"
#include "formats/tflite/one_tables.h"
#include "formats/tflite/packed_files.h"

namespace ferry::tflite {
namespace {

// Shapes, axes and scalars: worth comparing by content, and kept inside the flatbuffer whatever its size.
constexpr uint64_t largestSmallBuffer = 256;

}  // namespace

FileWriter::FileWriter(const Dialect& dialect, const Runtime& runtime, const Model& model)
    : dialect(dialect),
      runtime(runtime),
      model(model),
      original(originalOf(model.annotations) ? *originalOf(model.annotations) : OriginalModel()) {
  // By convention buffer 0 is empty, and stands for none.
  smallBuffers_.emplace("", buffer(memorySource("")));
}

uint32_t FileWriter::buffer(SourcePtr bytes) {
  buffers_.push_back(std::move(bytes));
  return static_cast<uint32_t>(buffers_.size() - 1);
}

uint32_t FileWriter::buffer(const Constant& constant, bool packsNibbles) {
  const SourcePtr bytes = packsNibbles ? packedNibbles(constant.bytes()) : constant.bytes();
  const auto next = static_cast<uint32_t>(buffers_.size());
  if (bytes->size() <= largestSmallBuffer) {
    const auto [entry, isNew] = smallBuffers_.emplace(readString(*bytes, 0, bytes->size()), next);
    return isNew ? buffer(memorySource(entry->first)) : entry->second;
  }
  auto identity = constant.identity();
  identity.second.push_back(packsNibbles ? 1 : 0);
  const auto [entry, isNew] = largeBuffers_.emplace(std::move(identity), next);
  return isNew ? buffer(bytes) : entry->second;
}

Offset<schema::QuantizationParameters> FileWriter::quantization(const Element& element) {
  if (!element.isQuantized()) return 0;
  auto& table = quantizations_[element.quantization];
  if (!table.IsNull()) return table;
  const Quantization& parameters = *element.quantization;
  const auto scales = builder.CreateVectorScalarCast<float>(parameters.scales.data(), parameters.scales.size());
  auto& zeroPoints = zeroPoints_[parameters.zeroPoints];
  if (zeroPoints.IsNull()) zeroPoints = builder.CreateVector(parameters.zeroPoints);
  table =
      schema::CreateQuantizationParameters(builder, scales, zeroPoints, 0, 0, static_cast<int32_t>(parameters.axis));
  return table;
}

uint32_t FileWriter::operatorCode(Code code, const std::string& customCode, int version) {
  const auto [entry, isNew] = codeIndices_.emplace(std::tuple(code, version, customCode), codes_.size());
  if (!isNew) return entry->second;
  const auto byte = static_cast<int8_t>(std::min(code, Code::PLACEHOLDER_FOR_GREATER_OP_CODES));
  codes_.push_back(code);
  codeTables_.push_back(schema::CreateOperatorCode(
      builder, byte, code == Code::CUSTOM ? builder.CreateString(customCode) : 0, version, code));
  return entry->second;
}

int32_t FileWriter::reserveSubgraph() {
  subgraphs_.emplace_back();
  return static_cast<int32_t>(subgraphs_.size() - 1);
}

Offset<flatbuffers::Vector<int32_t>> FileWriter::ints(const Ints& values) {
  return builder.CreateVectorScalarCast<int32_t>(values.data(), values.size());
}

std::vector<NamedFile> FileWriter::metadata(const std::optional<Description>& description) {
  std::vector<NamedFile> entries;
  for (const Metadata& entry : model.annotations.metadata) {
    const bool isReplaced =
        description && (entry.name == descriptionName || (entry.name == packedFilesName && description->archive));
    if (isReplaced)
      written.warnings.push_back(message(option("labels"), " replaces the source's ", entry.name));
    else if (entry.name != packedFilesName)
      entries.push_back({entry.name, entry.content});
  }
  if (description) entries.push_back({std::string(descriptionName), description->table});
  if (dialect.hasOneTables)
    for (NamedFile& table : writeOrigins(origins, model.sourceNodes)) entries.push_back(std::move(table));
  if (const auto& plan = original.executionPlan) {
    if (dialect.hasOneTables && structureOf(*GetTemporaryPointer(builder, subgraphs_[0]), codes_) == plan->structure)
      entries.push_back({std::string(executionPlanName), plan->table});
    else
      written.warnings.push_back(
          text(executionPlanName, " is dropped: it holds only for the source's operators in Circle"));
  }
  return entries;
}

std::vector<Offset<schema::Buffer>> FileWriter::bufferTables(size_t weightCount) {
  uint64_t total = 0;
  for (const SourcePtr& bytes : buffers_) total += bytes->size();
  const bool isLarge = !builder.hasRoomFor(buffers_.size(), total);
  if (isLarge && !runtime.readsLargeFiles)
    fail(ErrorCode::TooLarge, runtime.name, " crashes on a file of more than 2 GB", runtime.wayOut());
  std::vector<Offset<schema::Buffer>> tables;
  for (const SourcePtr& bytes : buffers_) {
    schema::BufferBuilder table(builder);
    if (isLarge && bytes->size() > largestSmallBuffer && tables.size() < weightCount)
      builder.addDistantPayload(schema::Buffer::VT_OFFSET, schema::Buffer::VT_SIZE, bytes);
    else if (bytes->size() > 0 || tables.size() >= weightCount)  // onert refuses metadata without data
      builder.addPayload(schema::Buffer::VT_DATA, bytes);
    tables.push_back(table.Finish());
  }
  return tables;
}

Written FileWriter::finish(const std::string& name, const std::optional<Description>& description) {
  const size_t weightCount = buffers_.size();
  std::vector<Offset<schema::Metadata>> entries;
  for (const NamedFile& entry : metadata(description))
    entries.push_back(schema::CreateMetadataDirect(builder, entry.name.c_str(), buffer(entry.content)));
  const auto buffers = bufferTables(weightCount);
  const auto root = schema::CreateModelDirect(builder, dialect.version, &codeTables_, &subgraphs_, "tensorferry",
                                              &buffers, &entries, &signatures_);
  const SourcePtr file = builder.finish(root.Union(), dialect.identifier);
  SourcePtr archive = description ? description->archive : nullptr;
  const auto packed = std::ranges::find(model.annotations.metadata, packedFilesName, &Metadata::name);
  if (!archive && packed != model.annotations.metadata.end()) archive = packed->content;
  written.files.push_back({name, archive ? withPackedFiles(file, archive) : file});
  return std::move(written);
}

}  // namespace ferry::tflite
