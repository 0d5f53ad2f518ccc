// A model's metadata_props go by their own keys. Its doc strings and the like are entries too, such as
// "onnx.doc_string", so that they cross other formats and come back to their fields.
#pragma once

#include "formats/metadata.h"
#include "schema/onnx.pb.h"

namespace ferry::onnx {

std::vector<Metadata> readMetadata(const ModelProto& model);

// ONNX holds only UTF-8 text.
bool isText(const Metadata& entry);

void writeMetadata(const std::vector<Metadata>& entries, ModelProto& model);

}  // namespace ferry::onnx
