// An ONNX file's messages, with every tensor's bytes left where they are.
#pragma once

#include "formats/encodings/protobuf/payloads.h"
#include "formats/format.h"
#include "schema/onnx.pb.h"

namespace ferry::onnx {

struct File {
  File();

  ModelProto model;
  protobuf::Payloads payloads;
};

// External data is resolved: those tensors get a `raw_data` like any other.
std::shared_ptr<const File> openFile(const ModelFile& source);

int64_t standardOpsetOf(const ModelProto& model);

// "" for both spellings of the standard domain.
std::string_view domainOf(const std::string& domain);
// "Conv", "com.microsoft.FusedConv"
std::string qualified(std::string_view domain, const std::string& op);

}  // namespace ferry::onnx
