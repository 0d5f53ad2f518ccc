// Takes tensors without elements out of the ops that tolerate them. Builder has already folded an op whose results are
// all empty, and Reduce and Split see to theirs when they decompose. An axis that only may be empty gets one more
// element, which changes no result.
#include <algorithm>

#include "ir/core_ops.h"
#include "ops/conversion.h"
#include "ops/formulas/expr.h"
#include "ops/indexing.h"
#include "ops/linear.h"
#include "ops/normalization.h"
#include "ops/shaping.h"
#include "rewrite/analysis/emptiness.h"
#include "rewrite/lowering.h"

namespace ferry {
namespace {

bool isEmpty(const Value* value) { return std::ranges::count(value->shape(), Dim(0)) > 0; }

Value* withoutEmptyOperands(Builder& b, const Node& node) {
  if (const auto* join = node.as<Concat>()) return concat(b, node.inputs(), join->axis);
  if (node.is<Pad>() && node.inputs().size() == 2 && isEmpty(node.input()))
    return Expr(b, node.input(1)).broadcast(node.output()->shape());
  const bool updates = node.is<ScatterNd>() || node.is<ScatterElements>() || node.is<UpdateSlice>();
  return updates && isEmpty(node.input(1)) ? node.input() : nullptr;
}

Values skipEmptyOperands(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  Value* result = withoutEmptyOperands(b, node);
  return result && result->element() == node.output()->element() ? Values{result} : Values();
}

Expr withOneMore(const Expr& x, int64_t axis, double fill) {
  Shape after(x->rank(), 0);
  after[resolveAxis(axis, x->rank())] = 1;
  return x.pad(Shape(x->rank(), 0), after, Pad::Mode::Constant, x.like(fill));
}

Values reduceOneMore(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  const Reduce& op = *node.as<Reduce>();
  if (op.kind == Reduce::Mean || node.input()->type().isStatic()) return {};
  Expr x(b, node.input());
  for (const int64_t axis : axesThatMayBeZero(node, x->shape()))
    if (contains(op.axes, axis)) x = withOneMore(x, axis, op.neutral());
  return {x.apply(op)};
}

Values addZeroProduct(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  const MatMul& op = *node.as<MatMul>();
  const Expr left = withOneMore({b, node.input(0)}, op.transposeA ? -2 : -1, 0);
  return {left.apply(op, {withOneMore({b, node.input(1)}, op.transposeB ? -1 : -2, 0)})};
}

Values scatterOneMoreZero(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  if (node.as<ScatterNd>()->combine != Combine::Add || node.input(1)->type().isStatic()) return {};
  Expr indices(b, node.input(1));
  Expr updates(b, node.input(2));
  for (const int64_t axis : axesThatMayBeZero(node, indices->shape())) {
    indices = withOneMore(indices, axis, 0);
    updates = withOneMore(updates, axis, 0);
  }
  return {b.add(node.op(), {node.input(), indices, updates})};
}

// By Concat, which unlike Pad needs no cast of its own for any type.
Values convertOneMore(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  const Expr x(b, node.input());
  if (x->type().isStatic() || x->element().isPerAxis() || node.output()->element().isPerAxis()) return {};
  const Dim count = elementCount(x->shape());
  const Expr longer = concat(b, {x.reshape({count}), filled(b, {1}, 0, x->element())}, 0);
  return {longer.apply(node.op()).narrow(0, 0, count).reshape(x->shape())};
}

// For a kernel that fails on any empty axis. The elements that are added to the result are cut off again.
Values computeOneMore(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  const auto* reduce = node.as<Reduce>();
  if (node.input()->type().isStatic() || (reduce && reduce->kind == Reduce::Mean)) return {};
  Expr x(b, node.input());
  for (const int64_t axis : axesThatMayBeZero(node, x->shape()))
    x = withOneMore(x, axis, reduce ? reduce->neutral() : node.is<Softmax>() ? -Clamp::unbounded : 0);
  const Shape& shape = node.output()->shape();
  return {x.apply(node.op()).apply(Slice{Shape(shape.size(), 0), shape, Ints(shape.size(), 1)})};
}

// The same result of a Broadcast or a Slice, but for one row of any value where it would have none.
Expr withSomeRow(Builder& b, const Node& maker, int64_t axis) {
  const Expr x(b, maker.input());
  Shape shape = maker.output()->shape();
  shape[axis] = max(shape[axis], 1);
  const auto* slice = maker.as<Slice>();
  return slice ? withOneMore(x, axis, 0).apply(Slice{slice->begin, shape, slice->steps}) : x.broadcast(shape);
}

// For a runtime that cannot even hold an empty part. The rows that are added are cut off again.
Values joinSomeRows(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  const int64_t axis = node.as<Concat>()->axis;
  const auto needsRow = [&](const Value* part) { return mayCutOrRepeatNothing(node, *part, axis); };
  if (std::ranges::none_of(node.inputs(), needsRow)) return {};
  Values parts;
  Dim begin = 0;
  Dim length = 0;
  for (Value* part : node.inputs()) {
    length = length + part->dim(axis);
    const bool isFirst = parts.empty();
    parts.push_back(needsRow(part) ? withSomeRow(b, *part->producer(), axis) : part);
    if (isFirst) {
      begin = parts[0]->dim(axis) - length;
    } else if (parts.back() != part) {
      parts = {concat(b, parts, axis).narrow(axis, 0, begin + length)};
    }
  }
  return {concat(b, parts, axis).narrow(axis, begin, length).reshape(node.output()->shape())};
}

}  // namespace

std::vector<Lowering> emptyTensorsLowerings() {
  return {{"skip-empty-operands", nullptr, Limit::EmptyTensor, skipEmptyOperands, true},
          {"join-some-rows", &kindOf<Concat>, Limit::EmptyTensor, joinSomeRows},
          {"reduce-one-more", &kindOf<Reduce>, Limit::EmptyTensor, reduceOneMore},
          {"add-zero-product", &kindOf<MatMul>, Limit::EmptyTensor, addZeroProduct},
          {"scatter-one-more-zero", &kindOf<ScatterNd>, Limit::EmptyTensor, scatterOneMoreZero},
          {"convert-one-more", &kindOf<Cast>, Limit::EmptyTensor, convertOneMore},
          {"convert-one-more", &kindOf<Quantize>, Limit::EmptyTensor, convertOneMore, true},
          {"convert-one-more", &kindOf<Dequantize>, Limit::EmptyTensor, convertOneMore, true},
          {"compute-one-more", &kindOf<Reduce>, Limit::EmptyTensor, computeOneMore, false, true},
          {"compute-one-more", &kindOf<Softmax>, Limit::EmptyTensor, computeOneMore, false, true},
          {"compute-one-more", &kindOf<Transpose>, Limit::EmptyTensor, computeOneMore, true, true}};
}

}  // namespace ferry
