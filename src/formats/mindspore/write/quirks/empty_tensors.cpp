// Tensors without elements. The runtime skips a call whose results are all empty, but only after it has inferred their
// shapes and prepared the kernel.
#include <algorithm>
#include <array>

#include "base/words.h"
#include "formats/mindspore/write/runtimes.h"
#include "ir/core_ops.h"
#include "ops/assembly.h"
#include "ops/linear.h"
#include "ops/reduction.h"
#include "ops/shaping.h"
#include "rewrite/analysis/emptiness.h"
#include "rewrite/analysis/loops.h"

namespace ferry::mindspore {
namespace {

// A BroadcastTo makes the empty list that a loop fills, and blocks hand it on.
bool touchesEmptyTensor(const Call& call) {
  const auto isEmpty = [](const Term& term) { return term.isEmpty() && !term.holdsSizes; };
  if (!call.node || !call.node->subgraphs.empty() || hasWord("Call PartialFusion Shape", call.op)) return false;
  return call.op == "BroadcastTo" ? call.anyInput(isEmpty) : call.anyTerm(isEmpty);
}

bool fillsDynamically(const Call& call) {
  const Pad& op = *call.spells<Pad>();
  return op.mode == Pad::Mode::Constant && !isStatic(joined(op.before, op.after));
}

bool hasShapelessList(const Call& call) {
  if (!call.spells<While>()) return false;
  return std::ranges::any_of(std::span(call.node->inputs()).first(call.node->outputs().size()), [](const Value* first) {
    return first->rank() > 1 && elementCount(part(first->shape(), 1, first->rank())) == 0;
  });
}

bool startsEmptyList(const Call& call) { return call.spells<While>() && !shortVariables(*call.node).empty(); }

template <size_t Slot>
bool mayGetNothing(const Call& call) {
  const Type& operand = call.input(Slot).type;
  return call.node && operand.isRanked() && !axesThatMayBeZero(*call.node, operand.shape()).empty();
}

bool mayReduceNothing(const Call& call) {
  const auto* op = call.spells<Reduce>();
  const auto mayBeEmpty = [&](int64_t axis) { return mayBeZero(*call.node, call.node->input()->dim(axis)); };
  return op && std::ranges::any_of(op->axes, mayBeEmpty);
}

bool maySumNoProducts(const Call& call) {
  const auto* op = call.spells<MatMul>();
  return op && mayBeZero(*call.node, call.node->input()->dim(op->transposeA ? -2 : -1)) &&
         mayBeZero(*call.node, call.node->input(1)->dim(op->transposeB ? -1 : -2));
}

// A start that depends on sizes is clamped already.
bool mayStartPastEnd(const Call& call) {
  const auto* op = call.spells<Slice>();
  for (size_t axis = 0; op && axis < op->shape.size(); ++axis) {
    const Dim& size = call.node->input()->shape()[axis];
    if (op->shape[axis] == size && op->steps[axis] == 1) continue;
    const int64_t leastSize = std::max<int64_t>(op->begin[axis].valueOr(0), 1);
    if (mayBeZero(*call.node, size - leastSize + 1) && mayBeZero(*call.node, op->shape[axis])) return true;
  }
  return false;
}

bool mayGetNoIntegers(const Call& call) { return touchesQuantized(call) && mayGetNothing<0>(call); }

constexpr auto quirks = std::to_array<Quirk>({
    {"input output", [](const Call& end) { return end.input().isEmpty(); }, noAnswer,
     "cannot take or give a tensor without elements", ran},
    {"*", touchesEmptyTensor, Limit::EmptyTensor, "fails on an empty tensor", ran},
    {"Call", hasShapelessList, Limit::Attribute, "fails on a list whose elements get their shape within the loop", ran},
    {"Call", startsEmptyList, Limit::EmptyTensor, "fails on a list that starts empty", ran},
    {"PadFusion", fillsDynamically, Limit::DynamicShape, "overruns an empty operand, as when a list grows", ran},
    {"GatherNd", [](const Call& call) { return !call.input(1).type.isStatic(); }, Limit::DynamicShape,
     "stops when there are no indices", ran},
    {"TensorScatterAdd", mayGetNothing<1>, Limit::EmptyTensor, "stops when there are no indices", ran},
    {"ReduceFusion", mayReduceNothing, Limit::EmptyTensor, "stops at an empty axis", ran},
    {"MatMulFusion", maySumNoProducts, Limit::EmptyTensor, "leaves a sum of no products unwritten", ran},
    {"StridedSlice", mayStartPastEnd, Limit::EmptyTensor, "fails on an axis that ends before the slice starts", ran},
    {"TileFusion Split QuantDTypeCast", mayGetNothing<0>, Limit::EmptyTensor, "fails once its operand is empty", ran},
    {"Activation AddFusion SubFusion MulFusion FullConnection Conv2DFusion", mayGetNoIntegers, Limit::Quantization,
     "fails once an int8 operand is empty", "add_int8.cc and tanh_int8.cc"},
});

}  // namespace

const Runtime emptyTensors{.name = "MindSpore Lite", .quirks = quirks};

}  // namespace ferry::mindspore
