#include "passes/quantized_ops.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "ir/core_ops.h"

#include "ops/conversion.h"
#include "ops/formulas/expr.h"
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

class FloatTarget final : public Target {
 public:
  Verdict judge(const Node& node) const override {
    const bool isBorder = node.is<Quantize>() || node.is<Dequantize>() || node.is<Reinterpret>();
    if (isBorder || !touchesQuantized(node)) return std::nullopt;
    return Refusal{Limit::Quantization, "it has no float form"};
  }
};

// To the range of `element`, which often is all that stands for a Relu.
Expr clipped(const Expr& x, const Element& element) {
  const Quantization& parameters = *element.quantization;
  const auto bounds = [&](double stored) {
    std::vector<double> reals = parameters.scales;
    for (size_t i = 0; i < reals.size(); ++i) reals[i] *= stored - static_cast<double>(parameters.zeroPoints[i]);
    const Expr list(x.builder(), x.builder().constant(Tensor::ofReals(DType::Float32, {std::ssize(reals)}, reals)));
    return parameters.isPerAxis() ? list.alongAxis(parameters.axis, x->rank()) : list.reshape({});
  };
  return x.binary(Binary::Max, bounds(lowestOf(element.dtype))).binary(Binary::Min, bounds(highestOf(element.dtype)));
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

bool raiseQuantizedOps(Graph& graph) { return applyRules(graph, raisingRules()); }

bool dequantize(Graph& graph) {
  for (size_t index = 0; index < graph.inputs().size(); ++index) {
    Value* old = graph.inputs()[index];
    if (!old->isQuantized()) continue;
    Value* input = graph.exchangeInput(index, old->type().withElement(DType::Float32));
    graph.replace(old, Builder(graph, graph.first()).add(Quantize{old->element()}, {input}));
  }
  for (size_t slot = 0; slot < graph.outputs().size(); ++slot)
    if (Value* output = graph.outputs()[slot]; output->isQuantized())
      graph.setOperand({nullptr, slot}, Builder(graph).add(Dequantize(), {output}));
  if (!legalise(graph, FloatTarget()).empty())
    unsupported(option("dequantize"), ": the model has a quantized op with no float form");
  return applyRules(graph, dequantizingRules());
}

}  // namespace ferry
