#include "formats/format.h"

#include <algorithm>

#include "formats/encodings/protobuf/wire.h"
#include "formats/onnx/read/lister.h"
#include "formats/onnx/read/reading.h"
#include "formats/onnx/write/writer.h"

namespace ferry {
namespace {

// ONNX has no magic number, but a model starts with a small IR version, and its graph is field 7.
Recognition recognise(const ModelFile& file) {
  constexpr uint32_t graphField = 7;
  const std::vector<protobuf::WireField> fields = protobuf::leadingFields(file.head());
  if (fields.empty() || fields[0].number != 1 || fields[0].type != protobuf::WireType::Varint) return Recognition::No;
  const auto isGraph = [](const protobuf::WireField& field) {
    return field.number == graphField && field.type == protobuf::WireType::Delimited;
  };
  return std::ranges::any_of(fields, isGraph) ? Recognition::Surely : Recognition::Perhaps;
}

std::vector<std::string> readOps() {
  std::vector<std::string> names;
  for (const auto& [name, row] : onnx::allRespellings()) names.emplace_back(name);
  return names;
}

}  // namespace

std::vector<Format> onnxFormats() {
  return {{.name = onnx::family,
           .title = "ONNX",
           .extension = ".onnx",
           .recognise = recognise,
           .read = onnx::listModel,
           .readOps = readOps,
           .writer = onnx::makeWriter,
           .profiles = onnx::profiles(),
           .hasOpsets = true}};
}

}  // namespace ferry
