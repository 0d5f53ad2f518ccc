#include "formats/mindspore/write/spelling.h"

#include <algorithm>
#include <cmath>

#include "ir/core_ops.h"
#include "ops/shaping.h"
#include "rewrite/analysis/layers.h"
#include "rewrite/analysis/rescaling.h"
#include "rewrite/staging.h"

namespace ferry::mindspore {
namespace {

Values operandsAndResults(const Node& node) {
  Values all = node.inputs();
  all.insert(all.end(), node.outputs().begin(), node.outputs().end());
  return all;
}

bool isInt8(const Value* value) { return value->isQuantized() && value->dtype() == DType::Int8; }

bool hasOneScale(const Value* value) { return isInt8(value) && !value->element().isPerAxis(); }

Verdict checkQuantized(const Node& node, Elements elements) {
  const bool hasWeights = activationOf(node.op()) && node.inputs().size() > 1 && !node.op().kind().alignment;
  bool fits = (elements & (quantized | quantizedAlike)) != 0 && std::ranges::all_of(node.outputs(), hasOneScale);
  for (size_t slot = 0; slot < (hasWeights ? 1 : node.inputs().size()); ++slot) {
    if (!node.op().holdsData(slot)) continue;
    const Value* operand = node.input(slot);
    fits = fits && hasOneScale(operand) && ((elements & quantized) || operand->element() == node.output()->element());
  }
  return fits ? Verdict() : refusal(Limit::Quantization, "on these quantized types");
}

Constant quantizedBias(const Constant& bias, const Element& wanted) {
  const auto areClose = [](double a, double b) { return std::abs(a - b) <= 1e-5 * b; };
  const bool isRight = bias.dtype() == DType::Int32 && bias.element().isQuantized() &&
                       std::ranges::equal(bias.element().quantization->scales, wanted.quantization->scales, areClose);
  return isRight ? bias : bias.converted(wanted);
}

const std::vector<Spelling>& allSpellings() {
  static const std::vector<Spelling> all = [] {
    std::vector<Spelling> rows;
    for (const auto family : {controlSpellings, conversionSpellings, elementwiseSpellings, imageSpellings,
                              layerSpellings, movementSpellings, selectionSpellings})
      for (const Spelling& row : family()) rows.push_back(row);
    return rows;
  }();
  return all;
}

}  // namespace

const Spelling* spellingOf(const Op& op) {
  const auto row = std::ranges::find(allSpellings(), &op.kind(), &Spelling::op);
  return row == allSpellings().end() ? nullptr : &*row;
}

Verdict judgeNode(const Node& node) {
  const Spelling* spelling = spellingOf(node.op());
  if (!spelling) return missingOp();
  if (!node.subgraphs.empty()) return spelling->judge ? spelling->judge(node) : Verdict();
  // A Broadcast makes the empty list that a loop fills.
  for (const Value* value : node.is<Broadcast>() ? node.inputs() : operandsAndResults(node))
    if (std::ranges::count(value->shape(), Dim(0)) > 0) return refusal(Limit::EmptyTensor, "on an empty tensor");
  if (Verdict verdict = spelling->judge ? spelling->judge(node) : Verdict()) return verdict;
  constexpr double mostForSums = 60;  // two operands of 255 steps must fit in 16 bits
  if (rescalesTooFar(node, mostForSums)) return refusal(Limit::Quantization, "with these scales");
  if (Verdict verdict = checkRank(node, 0, spelling->maxRank)) return verdict;
  if (const auto slot = node.op().traits().indexSlot; slot && node.input(*slot)->dtype() != DType::Int32) {
    Refusal refused = refusal(Limit::IndexType, "with indices other than int32");
    refused.substitute = DType::Int32;
    return refused;
  }
  return checkElements(node, spelling->elements);
}

Refusal refusal(Limit limit, std::string_view what) { return {limit, text("MindSpore Lite cannot run it ", what)}; }

Refusal missingOp() { return {Limit::Op, "MindSpore Lite has no such op"}; }

Verdict checkElements(const Node& node, Elements elements) {
  if (elements == unchecked) return {};
  if (touchesQuantized(node)) return checkQuantized(node, elements);
  const size_t slot = node.op().holdsData(0) ? 0 : 1;
  const DType dtype = (node.inputs().empty() ? node.output() : node.input(slot))->dtype();
  const Elements own = dtype == DType::Float32 ? floats
                       : dtype == DType::Int32 ? integers
                       : dtype == DType::Bool  ? bools
                                               : 0;
  if (elements & own) return {};
  Refusal refused = refusal(Limit::ElementType, text("on ", dtype));
  refused.substitute = !isFloat(dtype) && (elements & integers) ? DType::Int32 : DType::Float32;
  return refused;
}

Verdict checkRank(const Node& node, int64_t lowest, int64_t highest) {
  const auto isTooHigh = [&](const Value* value) { return value->rank() > highest; };
  const bool isTooLow = lowest > 0 && node.input()->rank() < lowest;
  if (!isTooLow && std::ranges::none_of(operandsAndResults(node), isTooHigh)) return {};
  Refusal refused = refusal(
      Limit::Rank, isTooLow ? text("on fewer than ", lowest, " axes") : text("on more than ", highest, " axes"));
  refused.minRank = lowest;
  refused.maxRank = highest;
  return refused;
}

Verdict checkActivation(const Clamp& activation) {
  if (activation.isNone() || functionOf(activation) != fb::Function::None) return {};
  return refusal(Limit::Activation, "with this activation");
}

Verdict checkWeightsAndBias(const Node& node) {
  if (Verdict verdict = checkActivation(*activationOf(node.op()))) return verdict;
  if (node.inputs().size() > 2 && !weightsOf(node.input(2)))
    return refusal(Limit::ExtraOperand, "with a bias that is computed");
  if (!touchesQuantized(node)) return {};
  const Value* weights = node.input(1);
  if (!weights->constant() || !isInt8(weights)) return refusal(Limit::Quantization, "with these weights");
  const Quantization& parameters = *weights->element().quantization;
  if (parameters.isPerAxis() && (parameters.axis != 0 || !allEqual(parameters.zeroPoints, 0)))
    return refusal(Limit::Quantization, "with these weight scales");
  return {};
}

fb::Function functionOf(const Clamp& activation) {
  if (activation == Clamp::relu()) return fb::Function::Relu;
  return activation == Clamp::relu6() ? fb::Function::Relu6 : fb::Function::None;
}

TensorIndices weightedInputs(Emitter& e, const Node& node, const Ints& weightOrder) {
  TensorIndices inputs{e.tensor(node.input()), e.weights(node, 1, weightOrder)};
  if (node.inputs().size() < 3) return inputs;
  Value* bias = node.input(2);
  inputs.push_back(node.input()->isQuantized()
                       ? e.constant(quantizedBias(*weightsOf(bias),
                                                  biasElementFor(node.input()->element(), node.input(1)->element())),
                                    e.nameFor(*bias))
                       : e.tensor(bias));
  return inputs;
}

}  // namespace ferry::mindspore
