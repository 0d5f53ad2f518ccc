#include "formats/tflite/write/spelling.h"

#include "base/error.h"
#include "ir/block_weights.h"
#include "ir/core_ops.h"
#include "ops/pooling.h"

namespace ferry::tflite {
namespace {

Term* stored(Speller& out, const Constant& weights, const std::string& name) {
  Term* term = out.constant(weights, name);
  if (weights.dtype() == DType::Int8 && term->isQuantized() && weights.element().quantization->bits == 4)
    term->attributes = {{"type", TensorType::INT4}};
  return term;
}

}  // namespace

Refusal lacks(Limit limit, std::string_view lack) { return {limit, text("LiteRT has no ", lack)}; }

Refusal lacksRank(int64_t least, int64_t most, std::string_view lack) {
  return {.limit = Limit::Rank, .reason = text("LiteRT has no ", lack), .minRank = least, .maxRank = most};
}

Spelled withFusedActivation(Speller& out, const Node& node, std::string_view op, Terms inputs, Attributes attributes) {
  const std::optional<schema::Activation> activation = fusedActivationOf(*activationOf(node.op()));
  if (!activation) return lacks(Limit::Activation, "fused activation with these bounds");
  attributes.emplace_back("fused_activation_function", *activation);
  return out.call(op, std::move(inputs), std::move(attributes));
}

Term* weights(Speller& out, const Value* value, const Ints& permutation) {
  const Constant* known = weightsOf(value);
  if (permutation.empty())
    return value->constant() && value->isQuantized() ? stored(out, *known, value->name) : out.of(value);
  if (value->constant()) return stored(out, known->transposed(permutation), value->name);
  const Type type = value->type().withShape(permuted(value->shape(), permutation));
  if (!known) return out.call(type, "TRANSPOSE", {out.of(value), out.ints(permutation)});
  return out.call(type, "DEQUANTIZE", {stored(out, known->transposed(permutation), value->producer()->input()->name)});
}

Term* stepsOfBlocks(Speller& out, const Value* matrix) {
  constexpr int64_t smallestBlock = 32;
  auto blocks = matrix->constant() ? matrix->constant()->blocks() : nullptr;
  if (!blocks || blocks->bits > 4 || blocks->zeroPoints || blocks->blockSize() % smallestBlock != 0) return nullptr;
  Term* steps = out.constant(blocks->steps.relabelled({DType::Int8, {{1}}}), matrix->name);
  steps->attributes = {{"type", TensorType::INT4}};
  steps->blocks = std::move(blocks);
  return steps;
}

Attribute inputQuantization(const Speller& out, const Value* x, const Value* weights) {
  const OriginalModel* original = originalOf(out.source());
  const bool isDynamicRange = !x->isQuantized() && weights->isQuantized();
  return {"asymmetric_quantize_inputs", isDynamicRange && !(original && original->quantizesSymmetrically)};
}

Verdict checkImage(Layout layout, const Node& node, int64_t mostSpatialAxes) {
  if (layout != Layout::ChannelsLast) return lacks(Limit::Layout, "kernels with the channels first");
  const int64_t spatialAxes = node.input()->rank() - 2;
  if (spatialAxes >= 2 && spatialAxes <= mostSpatialAxes) return std::nullopt;
  return lacksRank(4, mostSpatialAxes + 2, text(spatialAxes, "-D kernel for it"));
}

std::optional<schema::Padding> paddingOf(const Window& window, const Ints& kernel, const Node& node) {
  if (window.same) return schema::Padding::SAME;
  const Shape sizes = spatialSizes(Layout::ChannelsLast, node.input()->shape());
  // Padding that no window reaches does not count, and a last window that is rounded up does.
  const bool roundsUp = node.is<Pool>() && node.as<Pool>()->roundsUp;
  const auto givesSameWindows = [&](const Window& other) {
    for (size_t axis = 0; axis < kernel.size(); ++axis)
      if (other.padding(axis, sizes[axis], kernel[axis]).first != window.padBefore[axis] ||
          other.count(axis, sizes[axis], kernel[axis]) != window.count(axis, sizes[axis], kernel[axis], roundsUp))
        return false;
    return true;
  };
  const Ints none(kernel.size());
  if (givesSameWindows({window.strides, window.dilations, none, none})) return schema::Padding::VALID;
  if (givesSameWindows({window.strides, window.dilations, none, none, true})) return schema::Padding::SAME;
  return std::nullopt;
}

int64_t sizeWhenAxesAre(int64_t axis, const Dim& size) {
  try {
    return size.substituted([axis](const Dim&) { return axis; }).value();
  } catch (const Error& error) {
    if (!error.blamesModel()) throw;
    return axis;
  }
}

const OriginalModel* originalOf(const Annotations& source) {
  return source.family == family ? static_cast<const OriginalModel*>(source.original.get()) : nullptr;
}

const OriginalOp* originalOf(const Node* node) {
  const Opaque* op = node ? node->as<Opaque>() : nullptr;
  return op && op->family == family ? static_cast<const OriginalOp*>(op->original.get()) : nullptr;
}

}  // namespace ferry::tflite
