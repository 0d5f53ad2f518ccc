#include "formats/onnx/write/term.h"

#include "base/text.h"
#include "formats/onnx/tensors.h"
#include "ir/core_ops.h"
#include "ops/shaping.h"

namespace ferry::onnx {
namespace {

Term named(Term term, const std::string& name) {
  term.name = name;
  return term;
}

Term linear(std::string_view op, const Term& x, const Element& element) {
  const Quantization& parameters = *element.quantization;
  const Ints shape = parameters.isPerAxis() ? Ints{std::ssize(parameters.scales)} : Ints();
  const Constant scales = Tensor::ofReals(DType::Float32, shape, parameters.scales);
  const Constant zeroPoints = Tensor::ofInts(element.dtype, shape, parameters.zeroPoints);
  const Element stored =
      parameters.bits == 0 ? element.dtype : Element(element.dtype, {.scales = {1}, .bits = parameters.bits});
  return call(op, {x, named(scales, "scale"), named(zeroPoints.relabelled(stored), "zero_point")},
              parameters.isPerAxis() ? Attributes{{"axis", parameters.axis}} : Attributes());
}

}  // namespace

Term::Term(Value* value) {
  if (!value) return;
  dtype = value->dtype();
  content = value;
}

Term Term::of(DType result) const { return this->result(std::get<CallResult>(content).index, result); }

Term Term::result(size_t index, DType result) const {
  Term other = *this;
  other.dtype = result;
  std::get<CallResult>(other.content).index = index;
  return other;
}

Term call(std::string_view op, Terms inputs, Attributes attributes) {
  Term term;
  term.dtype = inputs.empty() ? DType::Float32 : inputs[0].dtype;
  term.content = CallResult{std::make_shared<Call>(op, std::move(inputs), std::move(attributes))};
  return term;
}

Term ints(const Ints& values) { return Constant(Tensor::ofInts(DType::Int64, {std::ssize(values)}, values)); }

Term scalar(double value, DType dtype) {
  return Constant(Tensor::ofReals(DType::Float64, {}, {value}).converted(dtype));
}

Term cast(const Term& x, DType to) { return x.dtype == to ? x : call("Cast", {x}, {{"to", codeOf(to)}}).of(to); }

Term reduced(std::string_view op, const Term& x, const Ints& axes, bool keepsAxes, int64_t opset) {
  const Attribute keeps{"keepdims", keepsAxes ? 1 : 0};
  if (op == "ReduceSum" || opset >= 18) return call(op, {x, ints(axes)}, {keeps});
  return call(op, {x}, {{"axes", axes}, keeps});
}

Term transposed(Value* x, const Ints& permutation) {
  if (isIdentity(permutation)) return x;
  if (x->constant()) return named(x->constant()->transposed(permutation), x->name);
  if (const auto* before = x->producedBy<Transpose>())
    return transposed(x->producer()->input(), permuted(before->permutation, permutation));
  const Constant* weights = weightsOf(x);
  if (!weights) return call("Transpose", {x}, {{"perm", permutation}});
  const Constant stored = weights->transposed(permutation);
  return dequantized(named(stored, x->producer()->input()->name), stored.element());
}

bool isDequantizedAtRunTime(const Value* value) {
  while (value->producer() && value->producer()->op().kind().moves == 1) value = value->producer()->input();
  return value->producedBy<Dequantize>() && !weightsOf(value);
}

Term dequantized(const Term& x, const Element& element) {
  return element.isQuantized() ? linear("DequantizeLinear", x, element).of(DType::Float32) : cast(x, DType::Float32);
}

Term quantized(const Term& x, const Element& element) { return linear("QuantizeLinear", x, element).of(element.dtype); }

Refusal noSuchOp(const Node& node) { return {Limit::Op, text("ONNX has no ", node.op().label())}; }

Refusal needsOpset(int64_t opset, Limit limit) {
  return {limit, message("in this form it needs ", option("opset", text(opset)), " or more")};
}

}  // namespace ferry::onnx
