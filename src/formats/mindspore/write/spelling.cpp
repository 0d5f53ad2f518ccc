#include "formats/mindspore/write/spelling.h"

#include <algorithm>
#include <cmath>

#include "formats/mindspore/data_types.h"
#include "ir/core_ops.h"
#include "rewrite/analysis/layers.h"

namespace ferry::mindspore {
namespace {

Constant quantizedBias(const Constant& bias, const Element& wanted) {
  const auto areClose = [](double a, double b) { return std::abs(a - b) <= 1e-5 * b; };
  const bool isRight = bias.dtype() == DType::Int32 && bias.element().isQuantized() &&
                       std::ranges::equal(bias.element().quantization->scales, wanted.quantization->scales, areClose);
  return isRight ? bias : bias.converted(wanted);
}

}  // namespace

Refusal cannotRun(Limit limit, std::string_view what) { return {limit, text("MindSpore Lite cannot run it ", what)}; }

Refusal missingOp() { return {Limit::Op, "MindSpore Lite has no such op"}; }

Element storedAs(const Element& element) { return isFloat(element.dtype) ? DType::Float32 : element; }

fb::Function functionOf(const Clamp& range) {
  if (range == Clamp::relu()) return fb::Function::Relu;
  return range == Clamp::relu6() ? fb::Function::Relu6 : fb::Function::None;
}

Spelled withFusedActivation(Speller& out, const Node& node, std::string_view op, Terms inputs, Attributes attributes) {
  const Clamp range = *activationOf(node.op());
  if (!range.isNone()) {
    if (functionOf(range) == fb::Function::None) return cannotRun(Limit::Activation, "with this activation");
    attributes.emplace_back("activation", functionOf(range));
  }
  return out.call(op, std::move(inputs), std::move(attributes));
}

Term* weights(Speller& out, const Value* value, const Ints& order) {
  const Constant* stored = weightsOf(value);
  if (!stored || (stored->element() != value->element() && stored->dtype() != DType::Float16))
    return order.empty() ? out.of(value) : transpose(out, out.of(value), order);
  Term* term = out.constant(order.empty() ? *stored : stored->transposed(order), value->name);
  term->type.element = value->element();
  term->attributes = {{"is_repacked", true}};
  return term;
}

Spelled layer(Speller& out, const Node& node, std::string_view op, Attributes attributes, const Ints& weightOrder) {
  Terms inputs{out.input(), weights(out, node.input(1), weightOrder)};
  if (node.inputs().size() > 2) {
    const Value* bias = node.input(2);
    if (!weightsOf(bias)) return cannotRun(Limit::ExtraOperand, "with a bias that is computed");
    const Element& x = node.input()->element();
    const Element& filters = node.input(1)->element();
    const bool isInteger = x.isPerTensor() && filters.isQuantized() && filters.quantization->axis == 0;
    inputs.push_back(isInteger ? out.constant(quantizedBias(*weightsOf(bias), biasElementFor(x, filters)), bias->name)
                               : out.of(bias));
  }
  return withFusedActivation(out, node, op, inputs, std::move(attributes));
}

bool usesFunction(const Call& call, fb::Function function) {
  return call.integer("function") == static_cast<int64_t>(function);
}

bool reducesBy(const Call& call, fb::Reduction mode) { return call.integer("mode") == static_cast<int64_t>(mode); }

bool isBorrowed(const Term& term) { return term.constant() || (term.isEnd && !term.maker); }

// A cast to the same type is the one copy that takes every type and rank.
Term* copyOf(Speller& out, Term* x) {
  return out.call(x->type, "Cast", {x, out.ints({codeOf(storedAs(x->element()).dtype)})});
}

Term* withNumber(Speller& out, std::string_view op, Term* x, double number) {
  return out.call(x->type, op, {x, out.scalar(number, DType::Float32)});
}

Term* over(Speller& out, double number, Term* x) {
  return out.call("DivFusion", {out.scalar(number, DType::Float32), x});
}

Term* clipped(Speller& out, Term* x, const Clamp& range) {
  if (functionOf(range) != fb::Function::None)
    return out.call(x->type, "Activation", {x}, {{"function", functionOf(range)}});
  return out.call(x->type, "Activation", {x},
                  {{"function", fb::Function::HardTanh}, {"min", range.min}, {"max", range.max}});
}

Term* cast(Speller& out, Term* x, DType to) {
  return out.call(x->type.withElement(to), "Cast", {x, out.ints({codeOf(storedAs(to).dtype)})});
}

Term* reshape(Speller& out, Term* x, const Shape& shape) {
  return out.call(x->type.withShape(shape), "Reshape", {x, out.newShape(shape)});
}

Term* transpose(Speller& out, Term* x, const Ints& permutation) {
  return out.call(x->type.withShape(permuted(x->shape(), permutation)), "Transpose", {x, out.ints(permutation)});
}

Term* unsqueezeFirst(Speller& out, Term* x) {
  return out.call(x->type.withShape(joined({1}, x->shape())), "Unsqueeze", {x}, {{"axes", Ints{0}}});
}

Term* reduce(Speller& out, fb::Reduction mode, Term* x, const Ints& axes, bool keepsAxes) {
  return out.call("ReduceFusion", {x, out.ints(axes)},
                  {{"keep_dims", keepsAxes}, {"mode", mode}, {"coefficient", 1.0}});
}

}  // namespace ferry::mindspore
