// Spellings of the ops that summarise, rank or normalise along axes.
#include <cmath>

#include "formats/tflite/op_codes.h"
#include "formats/tflite/write/spelling.h"
#include "ops/normalization.h"
#include "ops/spectrum.h"

namespace ferry::tflite {
namespace {

Spelled alongLastAxis(const Ints& axes, const Node& node, const Call& call) {
  if (axes == Ints{node.input()->rank() - 1}) return call.outputs;
  return lacks(Limit::Axis, text(call.op, " but along the last axis"));
}

Spelled reduce(Speller& out, const Node& node) {
  const Reduce& op = *node.as<Reduce>();
  return out.call(operatorAmong(reduceCodes, op.kind), {out.input(), out.ints(op.axes)}, {{"keep_dims", op.keepsAxes}});
}

Spelled argReduce(Speller& out, const Node& node) {
  const ArgReduce& op = *node.as<ArgReduce>();
  return out.call(op.kind == ArgReduce::Max ? "ARG_MAX" : "ARG_MIN", {out.input(), out.size(op.axis)},
                  {{"output_type", tensorTypeOf(op.index.dtype)}});
}

Spelled topK(Speller& out, const Node& node) {
  const TopK& op = *node.as<TopK>();
  if (!op.largest) return lacks(Limit::Attribute, "TOPK_V2 for the smallest elements");
  return alongLastAxis({op.axis}, node, out.addWhole("TOPK_V2", {out.input(), out.size(op.count)}));
}

Spelled cumSum(Speller& out, const Node& node) {
  const CumSum& op = *node.as<CumSum>();
  return out.call("CUMSUM", {out.input(), out.size(op.axis)}, {{"exclusive", op.exclusive}, {"reverse", op.reverse}});
}

Spelled softmax(Speller& out, const Node& node) {
  const Softmax& op = *node.as<Softmax>();
  return alongLastAxis(
      {op.axis}, node,
      op.log ? out.addWhole("LOG_SOFTMAX", out.inputs()) : out.addWhole("SOFTMAX", out.inputs(), {{"beta", 1.0}}));
}

// Circle's norms take a constant vector along the last axis.
bool runsAlongLastAxis(const Value* parameter, const Node& node) {
  const Dim count = elementCount(parameter->shape());
  return parameter->constant() && parameter->rank() > 0 && parameter->dim(-1) == count &&
         count == node.input()->dim(-1);
}

Spelled circleNorm(Speller& out, const Node& node) {
  const Normalize& op = *node.as<Normalize>();
  const size_t count = node.inputs().size();
  const int64_t rank = node.input()->rank();
  for (size_t slot = 1; slot < count; ++slot)
    if (!runsAlongLastAxis(node.input(slot), node)) return lacks(Limit::Op, op.label());
  if (!node.input()->dim(-1).isStatic() || rank < 3 || rank > 4) return lacks(Limit::Op, op.label());

  const Ints shape{node.input()->dim(-1).value()};
  const auto parameter = [&](size_t slot, double neutral) {
    if (slot < count) return out.constant(node.input(slot)->constant()->reshaped(shape));
    return out.constant(Constant::splat(Tensor::ofReals(DType::Float32, {}, {neutral}), shape));
  };
  if (op.kind == Normalize::Rms && count < 3 && op.axes == Ints{rank - 1})
    return out.call("RMS_NORM", {out.input(), parameter(1, 1)}, {{"epsilon", op.epsilon}});
  if (op.kind == Normalize::Standard && rank == 4 && op.axes == Ints{1, 2})
    return out.call("INSTANCE_NORM", {out.input(), parameter(1, 1), parameter(2, 0)}, {{"epsilon", op.epsilon}});
  return lacks(Limit::Op, op.label());
}

Spelled normalize(Speller& out, const Node& node) {
  const Normalize& op = *node.as<Normalize>();
  if (op.kind != Normalize::L2) return circleNorm(out, node);
  if (node.inputs().size() > 1) return lacks(Limit::ExtraOperand, "L2_NORMALIZATION with a scale");
  if (std::abs((op.epsilon / l2Epsilon) - 1) > 1e-3) return lacks(Limit::Op, "L2_NORMALIZATION with this epsilon");
  const Attributes plainly{{"fused_activation_function", schema::Activation::NONE}};
  return alongLastAxis(op.axes, node, out.addWhole("L2_NORMALIZATION", out.inputs(), plainly));
}

Spelled responseNorm(Speller& out, const Node& node) {
  const LocalResponseNorm& op = *node.as<LocalResponseNorm>();
  if (op.before != op.after) return lacks(Limit::Op, "normalisation over an even number of neighbours");
  const Attributes attributes{{"radius", op.before}, {"bias", op.bias}, {"alpha", op.alpha}, {"beta", op.beta}};
  return alongLastAxis({op.axis}, node, out.addWhole("LOCAL_RESPONSE_NORMALIZATION", out.inputs(), attributes));
}

// A 2-D transform of one row, whose complex result is then taken apart.
Spelled spectrum(Speller& out, const Node& node) {
  const int64_t length = node.as<Spectrum>()->length;
  if (length < 2 || (length & (length - 1)) != 0) return lacks(Limit::Op, "RFFT2D but for powers of two");
  const Shape& signal = node.input()->shape();
  const Shape batch = part(signal, 0, std::ssize(signal) - 1);
  const Type row = node.input()->type().withShape(joined(batch, {1, signal.back()}));
  const Type bins(DType::Float32, joined(batch, {1, node.output()->dim(-2)}));

  Term* rows = out.call(row, "RESHAPE", {out.input(), out.newShape(row.shape())});
  Term* complex = out.call(bins.withElement(DType::Other), "RFFT2D", {rows, out.ints({1, length})});
  complex->attributes = {{"type", TensorType::COMPLEX64}};
  Term* pairs = out.call(bins.withShape(joined(bins.shape(), {2})), "PACK",
                         {out.call(bins, "REAL", {complex}), out.call(bins, "IMAG", {complex})},
                         {{"values_count", 2}, {"axis", bins.rank()}});
  return out.call("RESHAPE", {pairs, out.newShape(node.output()->shape())});
}

}  // namespace

std::vector<Spelling> reductionSpellings() {
  return {{&kindOf<Reduce>, reduce},
          {&kindOf<ArgReduce>, argReduce},
          {&kindOf<TopK>, topK},
          {&kindOf<CumSum>, cumSum},
          {&kindOf<Softmax>, softmax},
          {&kindOf<Normalize>, normalize},
          {&kindOf<LocalResponseNorm>, responseNorm},
          {&kindOf<Spectrum>, spectrum}};
}

}  // namespace ferry::tflite
