#include <algorithm>

#include "base/words.h"
#include "formats/encodings/protobuf/wire.h"
#include "formats/encodings/text_proto/reader.h"
#include "formats/tensorflow/messages.h"
#include "formats/tensorflow/readers.h"
#include "formats/tensorflow/signature.h"

namespace ferry::tensorflow {
namespace {

bool isText(const ModelFile& file) { return hasWord("node library versions", firstTextField(file.head())); }

// The first field is a node, which starts with a name and an op.
bool isBinary(const ModelFile& file) {
  const auto isString = [](const protobuf::WireField& field, uint32_t number) {
    return field.number == number && field.type == protobuf::WireType::Delimited;
  };
  const std::vector<protobuf::WireField> fields = protobuf::leadingFields(file.head());
  if (fields.empty() || !isString(fields[0], 1) || fields[0].begin >= file.head().size()) return false;
  const auto begin = static_cast<size_t>(fields[0].begin);
  const auto size = static_cast<size_t>(std::min<uint64_t>(fields[0].end, file.head().size())) - begin;
  const std::vector<protobuf::WireField> node = protobuf::leadingFields(file.head().substr(begin, size));
  return node.size() >= 2 && isString(node[0], 1) && isString(node[1], 2) && node[1].end - node[1].begin < 64;
}

}  // namespace

Recognition recogniseGraphDef(const ModelFile& file) {
  if (file.isFolder()) return Recognition::No;
  return isText(file) || isBinary(file) ? Recognition::Perhaps : Recognition::No;
}

ListedModel readGraphDef(const ModelFile& file, const ImportOptions& options) {
  const auto messages = std::make_shared<const Messages>(file.content(), Messages::Kind::Graph, isText(file));
  const auto program = std::make_shared<Program>(messages, messages->graph);
  ListedModel model;
  addSignature(model, program, endsOf(tf::SignatureDef(), *program, options), options);
  return model;
}

}  // namespace ferry::tensorflow
