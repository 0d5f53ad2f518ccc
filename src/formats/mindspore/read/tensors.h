// The file's one list of tensors, with their types and weights.
#pragma once

#include "formats/encodings/flatbuffer/flatbuffer_file.h"
#include "formats/format.h"
#include "schema/mindspore_generated.h"

namespace ferry::mindspore {

std::vector<ListedTensor> listTensors(const ModelFile& file, const FlatbufferFile& buffer, const fb::MetaGraph& graph);

inline fb::Kind primitiveOf(const fb::Node& node) {
  return node.primitive() ? node.primitive()->value_type() : fb::Kind::NONE;
}

}  // namespace ferry::mindspore
