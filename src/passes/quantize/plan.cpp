#include "passes/quantize/plan.h"

#include <algorithm>
#include <cmath>

#include "ir/builder.h"
#include "ir/core_ops.h"
#include "ops/assembly.h"
#include "ops/binary.h"
#include "ops/normalization.h"
#include "ops/pooling.h"
#include "ops/resampling.h"
#include "ops/unary.h"
#include "passes/quantize/candidates.h"
#include "passes/quantize/masks.h"
#include "passes/quantize/weights.h"
#include "rewrite/analysis/layers.h"

namespace ferry {
namespace {

// The integer kernels of these ops cannot rescale, so their operands and results need one scale.
bool sharesScale(const Op& op) {
  const auto* binary = op.as<Binary>();
  return onlySelects(op) || op.as<Pool>() || op.as<Resize>() ||
         (binary && (binary->kind == Binary::Min || binary->kind == Binary::Max));
}

// The kernels of ops with a bounded result build its scale into their tables.
std::optional<Element> fixedResult(const Op& op, DType dtype) {
  const auto* unary = op.as<Unary>();
  const auto* softmax = op.as<Softmax>();
  const bool isShare = (unary && unary->kind == Unary::Sigmoid) || (softmax && !softmax->log);
  const bool isSigned = unary && unary->kind == Unary::Tanh;
  if (!isShare && !isSigned)
    return softmax && dtype == DType::Int8 ? std::optional(Element(dtype, {{1. / 16}, {127}})) : std::nullopt;
  if (dtype == DType::Int16) return Element(dtype, {{1. / 32768}});
  return isShare ? Element(dtype, {{1. / 256}, {-128}}) : Element(dtype, {{1. / 128}});
}

class Planner {
 public:
  Planner(const Graph& graph, const QuantizationRequest& request, const Calibration& calibration, WeightSurvey& survey,
          const Target& target, const PrecisionOf& precisionOf)
      : graph_(graph),
        calibration_(calibration),
        survey_(survey),
        target_(target),
        roundsWithinLayers_(request.roundsWithinLayers),
        plan_(graph.nodeCount()),
        isAllowed_(candidatesIn(graph, calibration)),
        isWanted_(graph.nodeCount()),
        isWide_(graph.nodeCount()),
        usual_(graph, request.activations, calibration, nodesThatAreWide(false), /*headroom=*/1, roundsWithinLayers_),
        wide_(graph, DType::Int16, calibration, nodesThatAreWide(true), /*headroom=*/2) {
    const std::vector<bool> decoders =
        request.decodesInFloats ? decodersIn(graph) : std::vector<bool>(graph.nodeCount());
    for (const Node* node : graph.nodes()) {
      const Precision precision = precisionOf(*node);
      isWide_[node->id()] = precision == Precision::Wide;
      const bool bearsPole = isWide_[node->id()] && node->op() == Unary{Unary::Rsqrt};
      if (precision == Precision::Float || (hasPole(*node) && !bearsPole)) isAllowed_[node->id()] = false;
      if (decoders[node->id()]) isAllowed_[node->id()] = false;
      if (roundsWithinLayers_ && !node->op().traits().isLayer) isAllowed_[node->id()] = false;
    }
    for (const Node* node : graph.nodes())
      if (const auto scoresSlot = maskedScoresOf(*node, calibration)) checkMasking(*node, *scoresSlot);
  }

  QuantizationPlan plan() {
    const auto wantsIntegers = [&](const Use& use) { return use.node && isWanted_[use.node->id()]; };
    const auto feedsIntegers = [&](const Value* value) { return std::ranges::all_of(value->uses(), wantsIntegers); };
    for (const Node* node = graph_.last(); node; node = node->previous())
      isWanted_[node->id()] =
          isAllowed_[node->id()] && (!onlySelects(node->op()) || std::ranges::all_of(node->outputs(), feedsIntegers));

    const auto isInteger = [&](const Value* value) {
      return !isReal(value) || weightsOf(value) || (value->producer() && plan_[value->producer()->id()]);
    };
    for (const Node* node : graph_.nodes()) {
      const bool follows =
          mayFollow(*node) && !weightsOf(node->input()) && std::ranges::all_of(node->inputs(), isInteger);
      if (isWanted_[node->id()] || follows) planNode(*node);
    }
    return std::move(plan_);
  }

 private:
  // Whether a node that gains nothing from integers may stay in them when its operands are.
  bool mayFollow(const Node& node) const {
    return isAllowed_[node.id()] && onlySelects(node.op()) && !joinsUnlikeParts(node, calibration_);
  }

  // The Add of a mask and its softmax are quantized together or not at all: in float, that sum is too wide for a scale.
  void checkMasking(const Node& sum, size_t scoresSlot) {
    const size_t softmax = sum.output()->uses()[0].node->id();
    if (!isAllowed_[sum.id()] || !isAllowed_[softmax] || isWide_[sum.id()] || isWide_[softmax] ||
        !isRunnable(sum, planMasking(sum, scoresSlot)))
      isAllowed_[sum.id()] = isAllowed_[softmax] = false;
  }

  NodeFilter nodesThatAreWide(bool isWide) const {
    return [this, isWide](const Node& node) {
      return isWide_[node.id()] == isWide && (isWanted_[node.id()] || (node.is<Concat>() && mayFollow(node)));
    };
  }

  static std::optional<Constant> quantizedConstant(const Constant& constant, DType dtype) {
    const std::optional<Element> element = elementSpanning(constant, dtype);
    return element ? std::optional(constant.converted(*element)) : std::nullopt;
  }

  static Constant realsOf(const Value* weights) { return weightsOf(weights)->converted(DType::Float32); }

  std::optional<QuantizedNode> planLayer(const Node& node, Ranges& ranges, bool perChannel) const {
    const bool hasBias = node.inputs().size() > 2;
    if (!weightsOf(node.input(1)) || (hasBias && !weightsOf(node.input(2)))) return std::nullopt;
    const Constant weights = realsOf(node.input(1));
    const Element x = ranges.of(node.input());
    std::vector<double> magnitudes = survey_.magnitudesOf(node, weights);
    std::vector<double> bias = hasBias ? realsOf(node.input(2)).reals() : std::vector<double>(magnitudes.size());
    // A channel with tiny weights still needs a scale in which its bias fits.
    constexpr double biasSteps = 0x1p23;
    for (size_t row = 0; row < bias.size(); ++row)
      magnitudes[row] = std::max(magnitudes[row], std::abs(bias[row]) / x.quantization->scales[0] / biasSteps);
    if (magnitudes.empty() || !std::isfinite(std::ranges::max(magnitudes))) return std::nullopt;

    const Element stored = symmetricInt8(magnitudes, perChannel);
    const std::vector<double>& shifts =
        survey_.roundingShiftsOf(node, weights, stored, calibration_.inputMeans[node.id()]);
    for (size_t row = 0; row < bias.size(); ++row) bias[row] -= shifts[row];
    const std::optional<Constant> corrected =
        integerBias(Tensor::ofReals(DType::Float32, {std::ssize(bias)}, bias), x, stored);
    if (!corrected) return std::nullopt;
    return QuantizedNode{{{.element = x}, {.constant = weights.converted(stored)}, {.constant = corrected}},
                         {roundsWithinLayers_ ? DType::Float32 : ranges.of(node.output())}};
  }

  // The mask gets the scores' scale. Its zeros then leave them exact, and its huge negatives saturate the sum.
  QuantizedNode planMasking(const Node& sum, size_t scoresSlot) const {
    const Element scores = elementForMasking(sum.input(scoresSlot), usual_.dtype(), calibration_);
    const double width = scores.quantization->scales[0] * (highestOf(scores.dtype) - lowestOf(scores.dtype));
    QuantizedNode planned{{2, {.element = elementFor(scores.dtype, -width, 0)}}, {scores}};
    planned.operands[scoresSlot].element = scores;
    const Quantization& steps = *scores.quantization;
    planned.useful.min = (lowestOf(scores.dtype) - static_cast<double>(steps.zeroPoints[0])) * steps.scales[0];
    return planned;
  }

  std::optional<QuantizedNode> planOther(const Node& node, Ranges& ranges) const {
    if (const auto scoresSlot = maskedScoresOf(node, calibration_)) return planMasking(node, *scoresSlot);
    std::optional<Element> shared;
    if (sharesScale(node.op())) {
      const bool padsWithZero =
          node.is<Pad>() && node.inputs().back()->constant() && node.inputs().back()->constant()->uniformValue() == 0;
      const bool hasOneSource =
          !weightsOf(node.input()) && (padsWithZero || std::ranges::count_if(node.inputs(), isReal) == 1);
      shared = ranges.of(hasOneSource ? node.input() : node.output());
    }
    QuantizedNode planned;
    for (const Value* input : node.inputs()) {
      QuantizedNode::Operand& operand = planned.operands.emplace_back();
      if (!isReal(input)) continue;
      if (!weightsOf(input)) {
        operand.element = shared ? *shared : ranges.of(input);
        continue;
      }
      operand.constant = shared ? realsOf(input).converted(*shared) : quantizedConstant(realsOf(input), ranges.dtype());
      if (!operand.constant) return std::nullopt;
    }
    const std::optional<Element> imposed = shared ? shared : fixedResult(node.op(), ranges.dtype());
    for (const Value* output : node.outputs()) planned.results.push_back(imposed ? *imposed : ranges.of(output));
    return planned;
  }

  // Whether the runtime has an integer kernel for the node. The legaliser can meet any other limit afterwards.
  bool isRunnable(const Node& node, const QuantizedNode& planned) const {
    if (target_.fusesQuantization()) return true;
    Graph trial;
    Values operands;
    for (const auto& [element, constant] : planned.operands) {
      const Value* input = constant ? nullptr : node.input(operands.size());
      if (!input)
        operands.push_back(trial.addConstant(*constant));
      else if (input->constant())
        operands.push_back(trial.addConstant(element ? input->constant()->converted(*element) : *input->constant()));
      else
        operands.push_back(trial.addInput(element ? input->type().withElement(*element) : input->type()));
    }
    Types results;
    for (const Element& element : planned.results)
      results.push_back(node.output(results.size())->type().withElement(element));
    const Verdict refusal = target_.verdictOn(*trial.addNode(node.op(), operands, {}, results, nullptr));
    // The legaliser changes the sign for a kernel that only has uint8, which takes one scale for its weights.
    if (refusal && refusal->limit == Limit::Quantization && refusal->substitute == DType::UInt8)
      return std::ranges::none_of(operands, [](const Value* operand) { return operand->element().isPerAxis(); });
    return !refusal || (refusal->limit != Limit::Quantization && refusal->limit != Limit::ElementType &&
                        refusal->limit != Limit::Op);
  }

  void planNode(const Node& node) {
    Ranges& ranges = isWide_[node.id()] ? wide_ : usual_;
    const auto isSound = [&](const std::optional<QuantizedNode>& tried) { return tried && isRunnable(node, *tried); };
    const bool isLayer = node.op().traits().isLayer;
    std::optional<QuantizedNode> planned =
        isLayer ? planLayer(node, ranges, /*perChannel=*/true) : planOther(node, ranges);
    if (isLayer && !isSound(planned)) planned = planLayer(node, ranges, /*perChannel=*/false);
    if (!isSound(planned)) return;
    for (size_t i = 0; i < planned->results.size(); ++i)
      if (planned->results[i].isQuantized()) ranges.impose(node.output(i), planned->results[i]);
    if (planned->useful.isNone()) planned->useful = ranges.usefulPartOf(node.output());
    plan_[node.id()] = std::move(planned);
  }

  const Graph& graph_;
  const Calibration& calibration_;
  WeightSurvey& survey_;
  const Target& target_;
  bool roundsWithinLayers_;
  QuantizationPlan plan_;
  std::vector<bool> isAllowed_;  // by node id
  std::vector<bool> isWanted_;
  std::vector<bool> isWide_;
  Ranges usual_;
  Ranges wide_;
};

}  // namespace

QuantizationPlan planQuantization(const Graph& graph, const QuantizationRequest& request,
                                  const Calibration& calibration, WeightSurvey& survey, const Target& target,
                                  const PrecisionOf& precisionOf) {
  return Planner(graph, request, calibration, survey, target, precisionOf).plan();
}

}  // namespace ferry
