#include "passes/dynamic_range.h"

#include <algorithm>
#include <cmath>

#include "ir/core_ops.h"
#include "ops/conversion.h"
#include "ops/dynamic_range.h"
#include "ops/formulas/expr.h"
#include "passes/quantize/weights.h"
#include "passes/simplify.h"
#include "rewrite/analysis/layers.h"
#include "rewrite/rule.h"

namespace ferry {
namespace {

// Null unless the value is what a DynamicQuantize has rounded.
Value* unrounded(const Value* value) {
  const bool isRounded =
      value->producedBy<DynamicQuantize>() && value->producer()->output(DynamicQuantize::Rounded) == value;
  return isRounded ? value->producer()->input() : nullptr;
}

const Constant* integerWeightsOf(const Node& node) {
  const Constant* weights = node.op().traits().isLayer ? weightsOf(node.input(1)) : nullptr;
  const bool hasRows = weights && weights->element().isQuantized() && weights->element().quantization->axis == 0;
  return hasRows && byteSize(weights->dtype()) == 1 ? weights : nullptr;
}

// Nothing unless the factors are positive, and one for all or one for each channel of the layer's result.
std::optional<Constant> scaledWeights(const Node& layer, const Value* factors) {
  const Constant* weights = integerWeightsOf(layer);
  if (!weights || layer.inputs().size() > 2 || factors->rank() > layer.output()->rank()) return std::nullopt;
  const std::vector<double> numbers = factors->constant()->reals();
  const Dim along = padded(factors->shape(), layer.output()->rank())[channelAxisOf(layer)];
  const auto isScale = [](double number) { return number > 0 && std::isfinite(number); };
  if (along != std::ssize(numbers) || !std::ranges::all_of(numbers, isScale)) return std::nullopt;
  Quantization parameters = *weights->element().quantization;
  const size_t count = std::max(parameters.scales.size(), numbers.size());
  parameters.scales.resize(count, double{parameters.scales[0]});
  parameters.zeroPoints.resize(count, int64_t{parameters.zeroPoints[0]});
  for (size_t row = 0; row < count; ++row) parameters.scales[row] *= numbers[row % numbers.size()];
  return weights->relabelled({weights->dtype(), std::move(parameters)});
}

// The source multiplies the sums by the input's scale and the weights'.
Rule takeRealProduct() {
  const Capture sums, scale, product, factors;
  const Pattern scaled = op<Cast>(op<ScaledSums>(sums, scale, product)) * scale * constant(factors);
  return stepOver("take-real-product", scaled, [=](const Match& m, Builder& b) -> Rewritten {
    const Node* layer = m[product]->producer();
    const std::optional<Constant> weights = layer ? scaledWeights(*layer, m[factors]) : std::nullopt;
    if (!weights) return Expr(b, m[product]) * Expr(b, m[factors]);
    return b.add(layer->op(), {layer->input(), b.add(Dequantize(), {b.constant(*weights)})});
  });
}

// Some quantizers round a convolution's bias to the scale of its sums at each run, and add it to those. That rounding
// is far finer than the input's.
Rule takeBiasOutOfSums() {
  const Capture sums, scale, factor, bias, steps;
  const Pattern rounded = op<Cast>(unary(Unary::Floor, constant(bias) / (scale * constant(factor))));
  const Pattern biased = as(sums, op<ScaledSums>(Capture(), scale, Capture())) + as(steps, op<Reshape>(rounded));
  const Pattern scaled = op<Cast>(biased) * scale * constant(factor);
  return stepOver("take-bias-out-of-sums", scaled, [=](const Match& m, Builder& b) -> Rewritten {
    if (m[factor]->constant()->count() != 1) return {};
    const Expr product = Expr(b, m[sums]).cast(DType::Float32) * Expr(b, m[scale]) * Expr(b, m[factor]);
    return product + Expr(b, m[bias]).reshape(m[steps]->shape());
  });
}

// The kernels take int8 from -127 to 127 without a zero point. Rows that fit keep their integers. With one scale for
// all rows, as such sources have, that is all but the few that hold the extremes.
Constant symmetric(const Constant& weights) {
  if (isSymmetricByRows(weights.element())) return weights;
  const Quantization& own = *weights.element().quantization;
  std::vector<double> scales = rowMagnitudes(weights.converted(DType::Float32));
  for (size_t row = 0; row < scales.size(); ++row)
    scales[row] =
        static_cast<float>(std::max(own.scales[row % own.scales.size()], scales[row] / highestOf(DType::Int8)));
  return weights.converted({DType::Int8, {std::move(scales)}});
}

Rule feedIntegers() {
  return stepOver("feed-integers", opPattern(nullptr), [](const Match& m, Builder& b) -> Rewritten {
    const Constant* weights = integerWeightsOf(m.root());
    Values operands = m.root().inputs();
    if (!weights || !unrounded(operands[0])) return {};
    operands[0] = unrounded(operands[0]);
    if (paysToRoundInputs(*weights)) operands[1] = b.constant(symmetric(*weights));
    return b.add(m.root().op(), operands);
  });
}

bool quantizesDynamically(Graph& graph) {
  return std::ranges::any_of(withSubgraphs(graph), [](const Graph* part) {
    return std::ranges::any_of(part->nodes(), [](const Node* node) { return node->is<DynamicQuantize>(); });
  });
}

}  // namespace

bool raiseDynamicRange(Graph& graph) {
  if (!quantizesDynamically(graph)) return false;
  // Biases and activations fold only into layers that are still float.
  if (applyRules(graph, std::vector{takeBiasOutOfSums(), takeRealProduct()})) simplify(graph);
  return applyRules(graph, std::vector{feedIntegers()});
}

}  // namespace ferry
