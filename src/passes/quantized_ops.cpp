#include "passes/quantized_ops.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "ir/core_ops.h"

#include "ops/conversion.h"
#include "ops/convolution.h"
#include "ops/linear.h"
#include "ops/support/expr.h"
#include "passes/legalise.h"
#include "rewrite/rule.h"
#include "rewrite/staging.h"

namespace ferry {
namespace {

Value* quantizedBehind(Value* value) {
  return value->producedBy<Dequantize>() && value->producer()->input()->isQuantized() ? value->producer()->input()
                                                                                      : nullptr;
}

// Integer kernels add the bias to the raw sum of products, so it must be in that sum's scale.
Value* integerBias(Builder& b, const Constant& bias, const Value* x, const Value* weights) {
  Quantization parameters{.scales = weights->element().quantization->scales};
  if (x->element().quantization->isPerAxis() || weights->element().quantization->axis != 0) return nullptr;
  for (double& scale : parameters.scales) scale = static_cast<float>(scale * x->element().quantization->scales[0]);
  const Element element(byteSize(x->dtype()) == 1 ? DType::Int32 : DType::Int64, std::move(parameters));
  if (bias.element() == element) return b.constant(bias);
  // A channel whose weights are all but zero has a scale too small to hold its bias.
  const Tensor quantized = bias.load().converted(element);
  const auto isSaturated = [](double stored) { return std::abs(stored) >= highestOf(DType::Int32); };
  const bool hasNoScale = std::ranges::count(element.quantization->scales, 0.0) > 0;
  return hasNoScale || (element.dtype == DType::Int32 && std::ranges::any_of(quantized.reals(), isSaturated))
             ? nullptr
             : b.constant(quantized);
}

// Empty unless every float operand has a quantized form.
Values quantizedOperands(Builder& b, const Node& node) {
  const bool isLayer = node.is<Conv>() || node.is<ConvTranspose>() || node.is<Dense>();
  Values operands;
  for (Value* input : node.inputs()) {
    if (isLayer && operands.size() == 2 && weightsOf(input))
      input = integerBias(b, *weightsOf(input), operands[0], operands[1]);
    else if (node.is<Pad>() && !operands.empty() && input->constant())
      input = b.constant(input->constant()->load().converted(operands[0]->element()));
    else if (isFloat(input->dtype()))
      input = quantizedBehind(input);
    if (!input) return {};
    operands.push_back(input);
  }
  return std::ranges::any_of(operands, &Value::isQuantized) ? operands : Values();
}

Rewritten raise(Builder& b, const Node& node, const Op& op, const Element& result) {
  const bool givesOneFloat = node.outputs().size() == 1 && isFloat(node.output()->dtype());
  if (!givesOneFloat || op.kind().seesQuantization || result.quantization->isPerAxis()) return {};
  const Values operands = quantizedOperands(b, node);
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

// A Relu is often implied by the range alone.
Clamp rangeOf(const Element& element) {
  const Quantization& parameters = *element.quantization;
  if (parameters.isPerAxis()) return {};
  const auto real = [&](double stored) {
    return (stored - static_cast<double>(parameters.zeroPoints[0])) * parameters.scales[0];
  };
  return {real(lowestOf(element.dtype)), real(highestOf(element.dtype))};
}

std::vector<Rule> dequantizingRules() {
  const Capture x;
  const auto skipRounding = [=](const Match& m, Builder& b) {
    return Expr(b, m[x]->isQuantized() ? b.add(Dequantize(), {m[x]}) : m[x]).clip(rangeOf(m.root().input()->element()));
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
    unsupported("--dequantize: the model has a quantized op with no float form");
  return applyRules(graph, dequantizingRules());
}

}  // namespace ferry
