#include "formats/mnn/write/spelling.h"

#include "formats/mnn/write/compression.h"
#include "formats/mnn/write/int8.h"
#include "ir/block_weights.h"
#include "ir/core_ops.h"
#include "rewrite/analysis/layers.h"

namespace ferry::mnn {
namespace {

// As small as the file can hold them.
Term* filtersOf(Speller& out, const Constant& weights) {
  if (auto blocks = weights.blocks(); blocks && canEncode(*blocks)) {
    Term* steps = embedded(out, blocks->steps);
    steps->blocks = std::move(blocks);
    return steps;
  }
  const bool staysSmall = weights.dtype() == DType::Float16 || isSymmetricByRows(weights.element());
  return embedded(out, staysSmall ? weights : weights.converted(DType::Float32));
}

}  // namespace

Refusal cannotRun(Limit limit, std::string_view what) { return {limit, text("MNN cannot run it ", what)}; }

Refusal missingOp() { return {Limit::Op, "MNN has no such op"}; }

Attributes embeddedMark() { return {{"is_embedded", true}}; }

Term* embedded(Speller& out, Constant weights) {
  Term* term = out.constant(std::move(weights));
  term->attributes = embeddedMark();
  return term;
}

bool isEmbedded(const Term& term) { return integerIn(term.attributes, "is_embedded") != 0; }

Constant biasOf(const Node& node) {
  if (node.inputs().size() > 2) return weightsOf(node.input(2))->converted(DType::Float32);
  return Constant::splat(Tensor::zeros(DType::Float32, {}), {node.input(1)->dim(0).value()});
}

Spelled convolution(Speller& out, const Node& node, std::string_view op, Term* x, const Constant& weights,
                    const Type& result, Attributes attributes) {
  if (node.inputs().size() > 2 && !weightsOf(node.input(2)))
    return cannotRun(Limit::ExtraOperand, "with a bias that is computed");
  if (x->isQuantized() || result.element.isQuantized())
    return integerConvolution(out, node, op, x, weights, result, std::move(attributes));

  const Clamp range = *activationOf(node.op());
  if (range == Clamp::relu() || range == Clamp::relu6())
    attributes.emplace_back(range == Clamp::relu() ? "relu" : "relu6", true);
  else if (!range.isNone())
    return cannotRun(Limit::Activation, "with this activation");
  return out.call(result, op, {x, filtersOf(out, weights), embedded(out, biasOf(node))}, std::move(attributes));
}

Term* binary(Speller& out, std::string_view op, Term* x, Term* y) { return out.call(x->type, op, {x, y}); }

Term* comparison(Speller& out, std::string_view op, Term* x, Term* y) {
  return out.call(x->type.withElement(DType::Bool), op, {x, y});
}

Term* withNumber(Speller& out, std::string_view op, Term* x, double number) {
  return binary(out, op, x, out.scalar(number, x->dtype()));
}

Term* clipped(Speller& out, Term* x, const Clamp& range) {
  if (range == Clamp::relu()) return out.call(x->type, "ReLU", {x}, {{"slope", 0.0}});
  return out.call(x->type, "ReLU6", {x}, {{"min", range.min}, {"max", range.max}});
}

Term* cast(Speller& out, Term* x, DType to) {
  if (storedAs(x->dtype()) == storedAs(to)) return out.call(x->type.withElement(to), "Identity", {x});
  return out.call(x->type.withElement(to), "Cast", {x}, {{"to", codeOf(to)}});
}

Term* reshape(Speller& out, Term* x, const Shape& shape) {
  return out.call(x->type.withShape(shape), "Reshape", {x, out.newShape(shape)}, {{"format", fb::Format::NCHW}});
}

Term* narrow(Speller& out, Term* x, int64_t axis, const Dim& begin, const Dim& size) {
  Shape begins(x->rank(), 0);
  Shape sizes(x->rank(), -1);
  Shape shape = x->shape();
  begins[axis] = begin;
  sizes[axis] = shape[axis] = size;
  return out.call(x->type.withShape(shape), "SliceTf", {x, out.sizes(begins), out.sizes(sizes)});
}

Term* reduce(Speller& out, fb::ReductionMode mode, Term* x, const Ints& axes, bool keepsAxes) {
  return out.call("Reduction", {x}, {{"mode", mode}, {"axes", axes}, {"keep_dims", keepsAxes}});
}

}  // namespace ferry::mnn
