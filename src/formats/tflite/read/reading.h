// One operator while it is respelled, and the table of the functions that do that.
#pragma once

#include "formats/import/node_context.h"
#include "formats/tflite/read/lite_file.h"

namespace ferry::tflite {

using Options = schema::BuiltinOptions;

// What the listing keeps of an operator.
struct Operator {
  std::shared_ptr<const LiteFile> file;
  const schema::SubGraph* graph;
  const schema::Operator* table;
  Code code;
  std::vector<std::shared_ptr<Listing>> subgraphs;

  const schema::Tensor& inputTensor(size_t index) const;
  const schema::Tensor& outputTensor(size_t index) const;
  size_t outputCount() const { return itemsOf(table->outputs()).size(); }
  // With every field at its default if the operator has no such table.
  template <class Table>
  const Table& options() const {
    const bool isGiven =
        table->builtin_options() && table->builtin_options_type() == schema::BuiltinOptionsTraits<Table>::enum_value;
    return *static_cast<const Table*>(isGiven ? table->builtin_options() : emptyTable());
  }

  static const void* emptyTable();
};

// Its attributes are the operator's options, under their names in the schema.
struct Reading : NodeContext {
  Reading(const Operator& op, const Translation& t)
      : NodeContext(t.b, t.inputs, t.attributes, op.outputCount()), op(op), translation(t) {}

  // Without any quantization, for an input whose stored integers are meant.
  Expr plain(size_t index) const;
  schema::Activation activation() const { return enumerated<schema::Activation>("fused_activation_function"); }
  DType resultType(size_t index = 0) const { return dtypeOf(op.outputTensor(index).type()); }
  // For a kernel that never rescales: its result has the input's quantization, whatever the file declares.
  void keepScale() const { b.quantizedResults = {(*this)[0]->element()}; }

  const Operator& op;
  const Translation& translation;
};

struct OperatorReader {
  Code code;
  uint8_t fewestInputs;
  uint8_t mostInputs;
  // Gives the results, then the next value of each state input. Null lets the operator pass through.
  Values (*read)(const Reading& n);
  Options options = Options::NONE;
  std::string_view customCode;
};
constexpr uint8_t anyNumber = UINT8_MAX;

// Of two readers for one operator, the later is used.
using OperatorReaders = std::vector<OperatorReader>;
OperatorReaders standardReaders();

OperatorReaders elementwiseReaders();
OperatorReaders shapeReaders();
OperatorReaders indexingReaders();
OperatorReaders reductionReaders();
OperatorReaders layerReaders();
OperatorReaders recurrentReaders();
OperatorReaders controlReaders();

// The inputs that the operator updates in place.
Ints stateInputsOf(Code code);
// The subgraphs that it runs.
Ints subgraphsOf(const Operator& op);
// As an Opaque op, for one that we do not model or not in this form.
Values passThrough(const Reading& n);

// The op, with an activation that is fused into it where it can be.
Values withActivation(const Reading& n, const Op& core, const Values& inputs, schema::Activation activation);
Expr activated(const Expr& x, schema::Activation activation);
// Dynamic-range kernels take quantized weights as int8 without a zero point, even where old files declare uint8.
Value* asSymmetric(const Expr& weights);

}  // namespace ferry::tflite
