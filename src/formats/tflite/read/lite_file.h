// A verified TFLite or Circle file, and its tensors as the IR's types and constants.
#pragma once

#include "formats/encodings/flatbuffer/flatbuffer_file.h"
#include "formats/import/flatbuffer_attributes.h"
#include "formats/tflite/dialect.h"
#include "ir/constant.h"

namespace ferry::tflite {

class LiteFile {
 public:
  LiteFile(SourcePtr content, const Dialect& dialect);

  FlatbufferFields fields() const { return {flatbuffer, schema::ModelBinarySchema::data()}; }
  SourcePtr buffer(uint32_t index) const;
  SourcePtr customOptionsOf(const schema::Operator& op) const;
  const schema::OperatorCode& entryOf(const schema::Operator& op) const;
  // The builtin's name, or the custom op's own.
  std::string opNameOf(const schema::Operator& op) const;

  // Each dynamic axis is a new symbol.
  Type typeOf(const schema::Tensor& tensor) const;
  // Nothing for a tensor without data, or of a type that the IR lacks. Sparse and packed weights come out plain.
  std::optional<Constant> constantOf(const schema::Tensor& tensor, const schema::SubGraph& graph) const;

  const Dialect& dialect;
  const FlatbufferFile flatbuffer;
  const schema::Model& root;

 private:
  void refuseUnknownFields(const schema::Tensor& tensor) const;
  Element elementOf(const schema::Tensor& tensor) const;
  SourcePtr elementsOf(const schema::Tensor& tensor, SourcePtr stored) const;
  Constant blockWeights(const schema::Tensor& tensor, const schema::SubGraph& graph) const;

  std::vector<SourcePtr> buffers_;  // made once, so that the writer sees which tensors share one
};

}  // namespace ferry::tflite
