// One operator while it is respelled, and the table of the functions that do that.
#pragma once

#include "formats/import/listing.h"
#include "formats/tflite/read/lite_file.h"
#include "ops/formulas/expr.h"

namespace ferry::tflite {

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

struct Reading : Operator {
  Reading(const Operator& op, const Translation& translation)
      : Operator(op), translation(translation), b(translation.b) {}

  // An input that is left out is an error, except to `optional`.
  Expr operator[](size_t index) const { return {b, optional(index)}; }
  Value* optional(size_t index) const { return index < inputs().size() ? inputs()[index] : nullptr; }
  const Values& inputs() const { return translation.inputs; }
  // Without any quantization, for an input whose stored integers are meant.
  Expr plain(size_t index) const;

  // The elements of an input: perhaps known only at run time, or for `ints` and `integer` constant.
  Shape sizes(size_t index) const { return b.readSizes(plain(index)); }
  Dim size(size_t index) const;
  Ints ints(size_t index) const;
  int64_t integer(size_t index) const;
  // An axis of input `of`.
  int64_t axis(size_t index, size_t of = 0) const { return resolveAxis(integer(index), (*this)[of]->rank()); }

  DType resultType(size_t index = 0) const { return dtypeOf(outputTensor(index).type()); }
  // For a kernel that never rescales: its result has the input's quantization, whatever the file declares.
  void keepScale() const { b.quantizedResults = {(*this)[0]->element()}; }

  const Translation& translation;
  Builder& b;
};

struct OperatorReader {
  Code code;
  uint8_t fewestInputs;
  uint8_t mostInputs;
  // Gives the results, then the next value of each state input. Null lets the operator pass through.
  Values (*read)(const Reading& op);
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
Values passThrough(const Reading& op);

// The op, with an activation that is fused into it where it can be.
Values withActivation(const Reading& op, const Op& core, const Values& inputs, schema::Activation activation);
Expr activated(const Expr& x, schema::Activation activation);
// Dynamic-range kernels take quantized weights as int8 without a zero point, even where old files declare uint8.
Value* asSymmetric(const Expr& weights);

}  // namespace ferry::tflite
