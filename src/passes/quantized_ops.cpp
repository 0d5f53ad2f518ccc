#include "passes/quantized_ops.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "ir/core_ops.h"

#include "ops/conversion.h"
#include "ops/formulas/expr.h"
#include "passes/block_weights.h"
#include "passes/legalise.h"
#include "rewrite/analysis/layers.h"
#include "rewrite/rule.h"
#include "rewrite/staging.h"

namespace ferry {
namespace {

Value* quantizedBehind(Value* value) {
  return value->producedBy<Dequantize>() && value->producer()->input()->isQuantized() ? value->producer()->input()
                                                                                      : nullptr;
}

// The rounded constant, unless the rounding would show in a result of type `result`.
Value* ifFaithful(Builder& b, const std::optional<Constant>& rounded, const Constant& exact, const Element& result) {
  if (!rounded) return nullptr;
  const auto isUnseen = [&](double x, double y) { return std::abs(x - y) <= result.quantization->scales[0] / 2; };
  const bool isFaithful =
      std::ranges::equal(rounded->converted(DType::Float64).reals(), exact.converted(DType::Float64).reals(), isUnseen);
  return isFaithful ? b.constant(*rounded) : nullptr;
}

Value* biasFor(Builder& b, const Constant& bias, const Values& operands, const Element& result) {
  return ifFaithful(b, integerBias(bias, operands[0]->element(), operands[1]->element()), bias, result);
}

Value* fillFor(Builder& b, const Constant& fill, const Element& padded, const Element& result) {
  const bool isPerAxis = padded.isPerAxis();
  return isPerAxis ? nullptr : ifFaithful(b, fill.converted(padded), fill.converted(result), result);
}

// Empty unless every float operand has a quantized form.
Values quantizedOperands(Builder& b, const Node& node, const Element& result) {
  Values operands;
  for (Value* input : node.inputs()) {
    if (node.op().traits().isLayer && operands.size() == 2 && weightsOf(input))
      input = biasFor(b, *weightsOf(input), operands, result);
    else if (node.is<Pad>() && !operands.empty() && input->constant())
      input = fillFor(b, *input->constant(), operands[0]->element(), result);
    else if (isFloat(input->dtype()))
      input = quantizedBehind(input);
    if (!input) return {};
    operands.push_back(input);
  }
  return std::ranges::any_of(operands, &Value::isQuantized) ? operands : Values();
}

Rewritten raise(Builder& b, const Node& node, const Op& op, const Element& result) {
  const bool givesOneFloat = node.outputs().size() == 1 && isFloat(node.output()->dtype());
  if (!givesOneFloat || op.kind().seesQuantization || result.isPerAxis()) return {};
  const Values operands = quantizedOperands(b, node, result);
  if (operands.empty()) return {};
  Value* value = b.add(op, operands);
  return value->element() == result ? value : b.add(Quantize{result}, {value});
}

std::vector<Rule> raisingRules() {
  const Capture inner;
  const Pattern anyOp = as(inner, opPattern(nullptr));
  const auto plain = [=](const Match& m, Builder& b) {
    return raise(b, m.node(inner), m.node(inner).op(), m.root().output()->element());
  };
  const auto clipped = [=](const Match& m, Builder& b) -> Rewritten {
    const Node& node = m.node(inner);
    if (activationOf(node.op()) != Clamp()) return {};
    return raise(b, node, withActivation(node.op(), m.root().input()->producedBy<Clip>()->range),
                 m.root().output()->element());
  };
  return {
      {.name = "raise-quantized", .pattern = op<Quantize>(anyOp), .rewrite = plain, .isExact = true},
      {.name = "raise-quantized-with-clip",
       .pattern = op<Quantize>(op<Clip>(anyOp)),
       .rewrite = clipped,
       .isExact = true},
  };
}

// Leaves the chosen values to the ops that quantize and dequantize them.
class FloatTarget final : public Target {
 public:
  explicit FloatTarget(bool (*isChosen)(const Value*)) : isChosen_(isChosen) {}

  Verdict judge(const Node& node) const override {
    const bool isBorder =
        node.is<Quantize>() ? !isWideQuantized(node.input()) : node.is<Dequantize>() || node.is<Reinterpret>();
    if (isBorder || std::ranges::none_of(joined(node.inputs(), node.outputs()), isChosen_)) return std::nullopt;
    return Refusal{Limit::Quantization, "it has no float form", DType::Other};
  }

 private:
  bool (*isChosen_)(const Value*);
};

// One number for each scale of `element`, ready to broadcast against x.
Expr besideScales(const Expr& x, const Element& element, const std::vector<double>& numbers) {
  const Expr list(x.builder(), x.builder().constant(Tensor::ofReals(DType::Float32, {std::ssize(numbers)}, numbers)));
  return element.isPerAxis() ? list.alongAxis(element.quantization->axis, x->rank()) : list.reshape({});
}

// To the range of `element`, which often is all that stands for a Relu.
Expr clipped(const Expr& x, const Element& element) {
  const Quantization& parameters = *element.quantization;
  const auto bounds = [&](double stored) {
    std::vector<double> reals = parameters.scales;
    for (size_t i = 0; i < reals.size(); ++i) reals[i] *= stored - static_cast<double>(parameters.zeroPoints[i]);
    return besideScales(x, element, reals);
  };
  return x.binary(Binary::Max, bounds(lowestOf(element.dtype))).binary(Binary::Min, bounds(highestOf(element.dtype)));
}

Rule roundInFloats() {
  const Capture x;
  return stepOver("round-in-floats", op<Dequantize>(op<Quantize>(x)), [=](const Match& m, Builder& b) -> Rewritten {
    if (!isWideQuantized(m.root().input()) || m[x]->isQuantized()) return {};
    const Element& element = m.root().input()->element();
    const Expr real(b, m[x]);
    const Expr step = besideScales(real, element, element.quantization->scales);
    return clipped((real / step).unary(Unary::Round) * step, element);
  });
}

std::vector<Rule> dequantizingRules() {
  const Capture x;
  const auto skipRounding = [=](const Match& m, Builder& b) {
    return clipped(Expr(b, m[x]->isQuantized() ? b.add(Dequantize(), {m[x]}) : m[x]), m.root().input()->element());
  };
  const auto expand = [=](const Match& m, Builder& b) {
    return b.constant(m[x]->constant()->converted(DType::Float32));
  };
  return {
      {.name = "skip-rounding",
       .pattern = op<Dequantize>(op<Quantize>(x)),
       .rewrite = skipRounding,
       .isExact = true,
       .allowsSharing = true},
      {.name = "expand-weights", .pattern = op<Dequantize>(constant(x)), .rewrite = expand, .isExact = true},
  };
}

}  // namespace

bool isWideQuantized(const Value* value) {
  return value->isQuantized() && !value->constant() && byteSize(value->dtype()) > 1;
}

bool raiseQuantizedOps(Graph& graph) { return applyRules(graph, raisingRules()); }

bool dequantize(Graph& graph) {
  widenBlocks(graph);
  for (size_t index = 0; index < graph.inputs().size(); ++index) {
    Value* old = graph.inputs()[index];
    if (!old->isQuantized()) continue;
    Value* input = graph.exchangeInput(index, old->type().withElement(DType::Float32));
    graph.replace(old, Builder(graph, graph.first()).add(Quantize{old->element()}, {input}));
  }
  for (size_t slot = 0; slot < graph.outputs().size(); ++slot)
    if (Value* output = graph.outputs()[slot]; output->isQuantized())
      graph.setOperand({nullptr, slot}, Builder(graph).add(Dequantize(), {output}));
  if (!legalise(graph, FloatTarget([](const Value* value) { return value->isQuantized(); })).empty())
    unsupported(option("dequantize"), ": the model has a quantized op with no float form");
  return applyRules(graph, dequantizingRules());
}

bool simulateWideQuantized(Graph& graph) {
  // What has no float form stays, and is for the real target to refuse.
  legalise(graph, FloatTarget(isWideQuantized));
  return applyRules(graph, std::vector{roundInFloats()});
}

void Arithmetic::add(Graph& graph) {
  Origin dynamicRange;
  for (const Graph* part : withSubgraphs(graph))
    for (const Node* node : part->nodes()) {
      if (node->op().kind().seesQuantization || node->origin.empty()) continue;
      if (isDynamicRange(*node)) dynamicRange.push_back(node->origin[0]);
      if (touchesQuantized(*node))
        quantized.insert(node->origin[0]);
      else if (std::ranges::any_of(node->inputs(), isFloat, &Value::dtype))
        floating.insert(node->origin[0]);
    }
  // Such a layer takes and gives floats, so what pads or moves those takes nothing from it.
  for (const uint32_t source : dynamicRange) floating.erase(source);
}

Origin turnedToFloats(const Arithmetic& before, const Arithmetic& after) {
  Origin turned;
  for (const uint32_t source : before.quantized)
    if (after.floating.contains(source) && !before.floating.contains(source)) turned.push_back(source);
  return turned;
}

}  // namespace ferry
