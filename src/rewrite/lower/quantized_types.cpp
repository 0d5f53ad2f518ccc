// For quantized nodes that a runtime does not take as they are: first in other integers, at last in floats.
#include <algorithm>
#include <cmath>

#include "ir/core_ops.h"
#include "ops/conversion.h"
#include "ops/formulas/expr.h"
#include "rewrite/lowering.h"
#include "rewrite/staging.h"

namespace ferry {
namespace {

// The element that stands for the same real numbers in int8 or uint8. Others stay as they are.
Element withSignOf(DType dtype, const Element& element) {
  if (!element.isQuantized() || byteSize(element.dtype) > 1 || element.dtype == dtype) return element;
  Quantization parameters = *element.quantization;
  const int64_t half = int64_t{1} << (parameters.bits > 0 ? parameters.bits - 1 : 7);
  for (int64_t& zero : parameters.zeroPoints) zero += dtype == DType::Int8 ? -half : half;
  return {dtype, std::move(parameters)};
}

Value* requantized(Builder& b, Value* value, const Element& to) {
  if (value->element() == to) return value;
  if (value->constant()) return b.constant(value->constant()->converted(to));
  // Between two ops that both changed their sign, the two changes cancel.
  Value* source = value->producedBy<Quantize>() ? value->producer()->input() : nullptr;
  if (source && source->element() == to && withSignOf(to.dtype, value->element()) == to) return source;
  return b.add(Quantize{to}, {value});
}

Values asOriginalResults(Builder& b, const Node& node, Values results) {
  for (size_t i = 0; i < results.size(); ++i) results[i] = requantized(b, results[i], node.output(i)->element());
  return results;
}

DType signAskedFor(const Refusal& refusal) { return refusal.substitute == DType::UInt8 ? DType::UInt8 : DType::Int8; }

Values changeSign(Builder& b, const Node& node, const Refusal& refusal) {
  if (!touchesQuantized(node) || node.op().kind().seesQuantization) return {};
  const DType dtype = signAskedFor(refusal);
  Values inputs = node.inputs();
  for (Value*& input : inputs) input = requantized(b, input, withSignOf(dtype, input->element()));
  for (Element& element : b.quantizedResults) element = withSignOf(dtype, element);
  return asOriginalResults(b, node, b.addAll(node.op(), inputs));
}

// Requantizing keeps the order of elements, so it may come before an op that only moves or compares them.
Values shareResultScale(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  const Element& element = node.output()->element();
  if (!element.isQuantized() || node.outputs().size() > 1 ||
      !(node.op().traits().onlyMoves || node.op().traits().onlyCompares))
    return {};
  Values inputs = node.inputs();
  for (size_t slot = 0; slot < inputs.size(); ++slot)
    if (node.op().holdsData(slot)) inputs[slot] = requantized(b, inputs[slot], element);
  return inputs == node.inputs() ? Values() : b.addAll(node.op(), inputs);
}

Values computeInFloats(Builder& b, const Node& node, const Refusal& refusal) {
  // The quantizer avoids a type that is only slow. A source that has it may be meant for a device without floats.
  if (refusal.limit == Limit::ElementType && refusal.severity == Severity::Slow) return {};
  if (!touchesQuantized(node) || node.op().kind().seesQuantization) return {};
  Values inputs = node.inputs();
  for (Value*& input : inputs)
    if (input->isQuantized()) input = b.add(Dequantize(), {input});
  return asOriginalResults(b, node, b.addAll(node.op(), inputs));
}

// A target that offers no integer type in its place wants the same integers around a float op.
Values computeInFloatsIfAsked(Builder& b, const Node& node, const Refusal& refusal) {
  return refusal.substitute == DType::Other ? computeInFloats(b, node, refusal) : Values();
}

Value* expanded(Builder& b, const Constant& weights) { return b.constant(weights.converted(DType::Float32)); }

Values expandWeights(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  return node.input()->constant() ? Values{expanded(b, *node.input()->constant())} : Values();
}

Values expandOperands(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  Values inputs = node.inputs();
  for (Value*& input : inputs)
    if (!input->constant() && weightsOf(input)) input = expanded(b, *weightsOf(input));
  return inputs == node.inputs() || !node.subgraphs.empty() ? Values() : b.addAll(node.op(), inputs);
}

// The scales and the zero points as float32, ready to broadcast against the value.
std::pair<Expr, Expr> parametersOf(Builder& b, const Value* value) {
  const Quantization& parameters = *value->element().quantization;
  const Ints count{std::ssize(parameters.scales)};
  const auto spread = [&](const Tensor& numbers) {
    const Expr vector(b, b.constant(numbers));
    return parameters.isPerAxis() ? vector.alongAxis(parameters.axis, value->rank()) : vector.reshape({});
  };
  return {spread(Tensor::ofReals(DType::Float32, count, parameters.scales)),
          spread(Tensor::ofInts(DType::Float32, count, parameters.zeroPoints))};
}

Values changeSignBeforeDequantize(Builder& b, const Node& node, const Refusal& refusal) {
  const Element element = withSignOf(signAskedFor(refusal), node.input()->element());
  if (element == node.input()->element()) return {};
  return b.addAll(Dequantize(), {requantized(b, node.input(), element)});
}

Values changeSignAfterQuantize(Builder& b, const Node& node, const Refusal& refusal) {
  const Element element = withSignOf(signAskedFor(refusal), node.output()->element());
  if (element == node.output()->element() || element == node.input()->element()) return {};
  return {Expr(b, node.input()).apply(Quantize{element}).apply(node.op())};
}

Values dequantizeByArithmetic(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  const Expr x(b, node.input());
  if (!x->isQuantized()) return {x.cast(DType::Float32)};
  const auto [scale, zero] = parametersOf(b, x);
  return {(x.apply(Reinterpret{x->dtype()}).cast(DType::Float32) - zero) * scale};
}

Values quantizeByArithmetic(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  const Expr x(b, node.input());
  const Element& to = node.output()->element();
  if (x->isQuantized()) return {x.apply(Dequantize()).apply(node.op())};
  const auto [scale, zero] = parametersOf(b, node.output());
  const int bits = to.quantization->bits;
  const double shrink = bits > 0 ? std::exp2(bits - (8 * byteSize(to.dtype))) : 1;
  const Clamp range{lowestOf(to.dtype) * shrink, std::floor(highestOf(to.dtype) * shrink)};
  return {((x / scale).unary(Unary::Round) + zero).clip(range).cast(to.dtype).apply(Reinterpret{to})};
}

// Between integers of one size, a cast keeps the bits.
Values reinterpretByCasting(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  const Expr x(b, node.input());
  const DType to = node.output()->dtype();
  if (x->element() == node.output()->element()) return {x};
  return isInteger(x->dtype()) && isInteger(to) && !touchesQuantized(node) ? Values{x.cast(to)} : Values();
}

// For a runtime that holds a quantized tensor as the numbers that it stands for, and never as its integers.
Values reinterpretByArithmetic(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  const Value* result = node.output();
  if (!touchesQuantized(node) || result->element() == node.input()->element()) return {};
  Expr x(b, node.input());
  if (x->isQuantized()) {
    const auto [scale, zero] = parametersOf(b, x);
    x = ((x.apply(Dequantize()) / scale).unary(Unary::Round) + zero).cast(x->dtype());
  }
  x = x.cast(result->dtype());
  if (!result->isQuantized()) return {x};
  const auto [scale, zero] = parametersOf(b, result);
  return {((x.cast(DType::Float32) - zero) * scale).apply(Quantize{result->element()})};
}

}  // namespace

std::vector<Lowering> quantizedTypesLowerings() {
  return {{"compute-in-floats", nullptr, Limit::Quantization, computeInFloatsIfAsked, true},
          {"change-sign", nullptr, Limit::Quantization, changeSign, true, true},
          {"change-sign", nullptr, Limit::ElementType, changeSign, true, true},
          {"share-result-scale", nullptr, Limit::Quantization, shareResultScale, true, true},
          {"expand-operands", nullptr, Limit::NotConstant, expandOperands},
          {"expand-weights", &kindOf<Dequantize>, Limit::Any, expandWeights, true},
          {"change-sign", &kindOf<Dequantize>, Limit::Quantization, changeSignBeforeDequantize, true},
          {"change-sign", &kindOf<Quantize>, Limit::Quantization, changeSignAfterQuantize, true},
          {"dequantize-by-arithmetic", &kindOf<Dequantize>, Limit::Any, dequantizeByArithmetic, true},
          {"quantize-by-arithmetic", &kindOf<Quantize>, Limit::Any, quantizeByArithmetic, true},
          {"reinterpret-by-arithmetic", &kindOf<Reinterpret>, Limit::Attribute, reinterpretByArithmetic, true},
          {"reinterpret-by-casting", &kindOf<Reinterpret>, Limit::Any, reinterpretByCasting, true},
          {"compute-in-floats", nullptr, Limit::Any, computeInFloats, true}};
}

}  // namespace ferry
