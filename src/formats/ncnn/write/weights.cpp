#include "formats/ncnn/write/weights.h"

#include <algorithm>

#include "formats/ncnn/write/spelling.h"
#include "ir/core_ops.h"
#include "ops/conversion.h"
#include "ops/linear.h"
#include "rewrite/analysis/layers.h"

namespace ferry::ncnn {
namespace {

// ncnn multiplies by its scales.
Constant multipliersOf(const Element& element, int64_t count) {
  std::vector<double> scales = element.quantization->scales;
  scales.resize(count, scales[0]);
  for (double& scale : scales) scale = 1 / scale;
  return floats(scales);
}

}  // namespace

CompactWeights compacted(const Constant& weights) {
  const Element& element = weights.element();
  const bool hasBytes = element.isQuantized() && byteSize(element.dtype) == 1;
  if (element == DType::Float32 || element == DType::Float16 || (hasBytes && element.isPerTensor())) return {weights};
  if (!hasBytes || element.quantization->axis != 0 ||
      !allEqual(element.quantization->zeroPoints, element.quantization->zeroPoints[0]))
    return {weights.converted(DType::Float32)};

  std::vector<double> factors = element.quantization->scales;
  const double largest = std::ranges::max(factors);
  for (double& factor : factors) factor /= largest;
  return {weights.relabelled({element.dtype, {{largest}, {element.quantization->zeroPoints[0]}}}), floats(factors)};
}

Verdict LayerWeights::check(const Node& node, bool hasInt8) {
  if (!std::ranges::all_of(std::span(node.inputs()).subspan(1), weightsOf))
    return cannotRun(Limit::NotConstant, "with computed weights");
  const Element& x = node.input()->element();
  const Element& weights = node.input(1)->element();
  if (!x.isQuantized() && !weights.isQuantized()) return std::nullopt;
  const bool suitsInput = isDynamicRange(node) ? node.is<Dense>() : hasInt8 && isSymmetricByRows(x) && x.isPerTensor();
  if (suitsInput && isSymmetricByRows(weights) && !node.output()->element().isPerAxis()) return std::nullopt;
  return Refusal{Limit::Quantization, "ncnn has no integer kernel for these scales", DType::Other};
}

LayerWeights::LayerWeights(Speller& out, const Node& node, const Ints& order, Storage biasStorage)
    : out_(out),
      node_(node),
      isInt8_(node.input(1)->isQuantized()),
      biasStorage_(biasStorage),
      weights_{weightsOf(node.input(1))->transposed(order)} {
  if (!node.input()->isQuantized()) weights_ = compacted(weights_.array);
  if (node.inputs().size() > 2) bias_ = weightsOf(node.input(2))->converted(DType::Float32);
}

Term* LayerWeights::input() const {
  const Value* x = node_.input();
  if (!x->isQuantized()) return operand(out_, x);
  if (x->producedBy<Quantize>() && !x->producer()->input()->isQuantized()) return operand(out_, x->producer()->input());
  return dequantized(out_, operand(out_, x), x->element());
}

Terms LayerWeights::operands(Term* x) const {
  const Constant& array = weights_.array;
  Terms operands{x, taggedArray(out_, isInt8_ ? array.relabelled(DType::Int8) : array)};
  if (hasBias())
    operands.push_back(biasStorage_ == Storage::Bare ? bareArray(out_, *bias_) : taggedArray(out_, *bias_));
  if (!isInt8_) return operands;
  if (isDynamicRange(node_)) return joined(operands, Terms{bareArray(out_, multipliersOf(array.element(), 1))});
  return joined(operands, Terms{bareArray(out_, multipliersOf(array.element(), array.shape()[0])),
                                bareArray(out_, multipliersOf(node_.input()->element(), 1))});
}

Term* LayerWeights::finish(Term* y, int64_t axis) const {
  if (const std::optional<Constant>& factors = weights_.rowFactors; factors && axis == 0) {
    Terms operands{y, bareArray(out_, *factors)};
    if (bias_) operands.push_back(bareArray(out_, *bias_));
    y = layer(out_, matOf(y), "Scale", operands,
              {{"scale_data_size", factors->count()}, {"bias_term", bias_.has_value()}});
  } else if (factors) {
    const Ints row{1, factors->count()};
    y = apply(out_, BinaryOp::Mul, y, out_.constant(factors->reshaped(row)));
    if (bias_) y = apply(out_, BinaryOp::Add, y, out_.constant(bias_->reshaped(row)));
  }
  y = clipped(out_, y, activationOf(node_.op()).value());
  return node_.output()->isQuantized() ? quantized(out_, y, node_.output()->element()) : y;
}

}  // namespace ferry::ncnn
