// TensorFlow's messages, from any of their spellings, with their weights left in the file.
#pragma once

#include "formats/encodings/protobuf/payloads.h"
#include "formats/encodings/text_proto/reader.h"
#include "formats/format.h"
#include "schema/tensorflow.pb.h"

namespace ferry::tensorflow {

// One file, and the message that it was parsed into.
class Messages {
 public:
  enum class Kind : uint8_t { Graph, Saved, Web };
  Messages(const SourcePtr& file, Kind kind, bool isText);

  // Complex numbers get a last axis for their two parts.
  Constant constantOf(const tf::TensorProto& tensor) const;

  tf::GraphDef graph;
  tf::SavedModel saved;
  tf::WebModel web;
  std::vector<UnknownField> unknownWebFields;

 private:
  Constant listedValuesOf(const tf::TensorProto& tensor, DType dtype) const;

  protobuf::Payloads payloads_;
};

// Other for what is not a real number. Quantized types are plain integers.
DType dtypeOf(tf::DataType type);
tf::DataType dataTypeOf(DType dtype);
// As a number and as a name.
void addType(NodeAttribute& attribute, tf::DataType type);
bool isComplex(tf::DataType type);
// Unknown sizes become new symbols.
Type typeOf(tf::DataType type, const tf::TensorShapeProto& shape);
// Unknown sizes are -1.
Ints sizesOf(const tf::TensorShapeProto& shape);

// Densely packed elements as a constant, in the form that constantOf gives.
Constant packedConstant(tf::DataType type, Ints shape, SourcePtr bytes);

}  // namespace ferry::tensorflow
