#include "formats/onnx/write/spelling.h"

#include <algorithm>

#include "formats/kit/formulas.h"
#include "formats/onnx/source_op.h"
#include "formats/onnx/tensors.h"
#include "ir/core_ops.h"
#include "ops/linear.h"
#include "ops/shaping.h"

namespace ferry::onnx {
namespace {

Term* linear(Speller& out, DType result, std::string_view op, Term* x, const Element& element) {
  const Quantization& parameters = *element.quantization;
  const Ints shape = parameters.isPerAxis() ? Ints{std::ssize(parameters.scales)} : Ints();
  const Constant scales = Tensor::ofReals(DType::Float32, shape, parameters.scales);
  const Constant zeroPoints = Tensor::ofInts(element.dtype, shape, parameters.zeroPoints);
  const Element stored =
      parameters.bits == 0 ? element.dtype : Element(element.dtype, {.scales = {1}, .bits = parameters.bits});
  return callFor(out, result, op,
                 {x, out.constant(scales, "scale"), out.constant(zeroPoints.relabelled(stored), "zero_point")},
                 parameters.isPerAxis() ? Attributes{{"axis", parameters.axis}} : Attributes());
}

bool meetsFloats(const Use& use) {
  const bool isProduct = use.node && (use.node->op().traits().isLayer || use.node->is<MatMul>());
  return isProduct && use.slot == 1 && !isDequantizedAtRunTime(use.node->input());
}

}  // namespace

Refusal noSuchOp(const Node& node) { return {Limit::Op, text("ONNX has no ", node.op().label())}; }

Refusal needsOpset(int64_t opset, Limit limit) {
  return {limit, message("in this form it needs ", option("opset", text(opset)), " or more")};
}

Term* callFor(Speller& out, DType result, std::string_view op, Terms inputs, Attributes attributes) {
  return out.call(Type::unranked(result), op, std::move(inputs), std::move(attributes));
}

Term* cast(Speller& out, Term* x, DType to) {
  return x->dtype() == to ? x : callFor(out, to, "Cast", {x}, {{"to", codeOf(to)}});
}

Term* reduced(Speller& out, std::string_view op, Term* x, const Ints& axes, bool keepsAxes) {
  if (op == "ReduceSum" || out.version() >= 18) return out.call(op, {x, out.ints(axes)}, {{"keepdims", keepsAxes}});
  return out.call(op, {x}, {{"axes", axes}, {"keepdims", keepsAxes}});
}

Term* transposed(Speller& out, const Value* x, const Ints& permutation) {
  if (isIdentity(permutation)) return out.of(x);
  if (x->constant()) return out.constant(x->constant()->transposed(permutation), x->name);
  if (const auto* before = x->producedBy<Transpose>())
    return transposed(out, x->producer()->input(), permuted(before->permutation, permutation));
  const Constant* weights = weightsOf(x);
  if (!weights) return out.call("Transpose", {out.of(x)}, {{"perm", permutation}});
  return restored(out, x, weights->transposed(permutation));
}

Term* restored(Speller& out, const Value* weights, const Constant& stored) {
  const std::string& name = weights->producer()->input()->name;
  const Element& element = stored.element();
  const bool isForFloats = !weights->uses().empty() && std::ranges::all_of(weights->uses(), meetsFloats);
  if (!isForFloats || !element.isQuantized() || element.quantization->bits != 0 || byteSize(element.dtype) > 1)
    return dequantized(out, out.constant(stored, name), element);
  return expandedWeights(out, stored, name, {cast, "Sub", "Mul"});
}

Term* dequantized(Speller& out, Term* x, const Element& element) {
  return element.isQuantized() ? linear(out, DType::Float32, "DequantizeLinear", x, element)
                               : cast(out, x, DType::Float32);
}

Term* quantized(Speller& out, Term* x, const Element& element) {
  return linear(out, element.dtype, "QuantizeLinear", x, element);
}

bool isDequantizedAtRunTime(const Value* value) {
  while (value->producer() && value->producer()->op().kind().moves == 1) value = value->producer()->input();
  return value->producedBy<Dequantize>() && !weightsOf(value);
}

const SourceOp* keptSourceOf(const Node& node) {
  if (const auto* verbatim = node.as<Verbatim>()) return verbatim->source.get();
  const auto* opaque = node.as<Opaque>();
  return opaque && opaque->family == family ? static_cast<const SourceOp*>(opaque->original.get()) : nullptr;
}

}  // namespace ferry::onnx
