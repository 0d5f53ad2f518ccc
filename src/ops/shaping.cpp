#include "ops/shaping.h"

#include <algorithm>
#include <limits>

#include "base/error.h"
#include "ir/builder.h"
#include "ops/checks/operands.h"

namespace ferry {
namespace {

constexpr int64_t largestSize = std::numeric_limits<int32_t>::max();

// A bound of a slice as an index, which may lie beyond either end. Formats mark "to the end" with the largest int32
// or int64.
Dim indexOf(const Dim& bound, const Dim& size) {
  if (bound.lowerBound() >= std::max(largestSize, size.valueOr(0))) return size;
  if (bound.upperBound() <= -std::max(largestSize, size.valueOr(0))) return -1;
  return bound + less(bound, 0) * size;
}

// Some exporters mark the end with a billion. A tensor that long, times its fixed sizes, would fit on no machine.
bool isOutOfReach(const Dim& bound, const Shape& operand, int64_t axis) {
  constexpr double mostElements = 1e13;
  auto elements = static_cast<double>(bound.lowerBound());
  for (const Dim& size : operand) elements *= static_cast<double>(size.valueOr(1));
  return !operand[axis].isStatic() && elements > mostElements;
}

// The first index and the number of elements. These are spelled so that the usual slices of a dynamic axis have a
// static start and a short formula for their size.
std::pair<Dim, Dim> rangeOf(const Dim& start, const Dim& stop, int64_t step, const Dim& size) {
  if (step < 0) {
    const Dim first = min(start, size - 1);
    return {first, ceilDiv(max(first - max(stop, -1), 0), -step)};
  }
  const Dim end = min(stop, size);
  const Dim first = max(start, 0);
  return {first.isStatic() && !size.isStatic() ? first : min(first, size),
          ceilDiv(max(min(end, end - start), 0), step)};
}

}  // namespace

View Identity::view(const Ints& operand) const { return {denseStrides(operand)}; }

Value* Identity::decompose(Builder& b, const Values& inputs) const {
  return b.add(Reshape{inputs[0]->shape()}, inputs);
}

Type Reshape::infer(Operands operands) const {
  requireCount(operands, 1);
  const Type& x = operands[0];
  if (x.isRanked() && provablyDifferent(elementCount(x.shape()), elementCount(shape)))
    invalid("the shape ", x.shape(), " cannot become ", shape);
  return x.withShape(shape);
}

View Reshape::view(const Ints& /*operand*/) const { return {denseStrides(fixedSizes(shape))}; }

Type Transpose::infer(Operands operands) const {
  requireCount(operands, 1);
  requireEntries(permutation.size(), operands[0]);
  if (!isPermutation(permutation)) invalid(permutation, " is not a permutation");
  return operands[0].withShape(permuted(operands[0].shape(), permutation));
}

View Transpose::view(const Ints& operand) const { return {permuted(denseStrides(operand), permutation)}; }

Type Broadcast::infer(Operands operands) const {
  requireCount(operands, 1);
  const Shape from = padded(operands[0].shape(), std::ssize(shape));
  const auto fits = [](const Dim& a, const Dim& b) { return !provablyDifferent(a, 1) || !provablyDifferent(a, b); };
  if (!std::ranges::equal(from, shape, fits)) invalid("the shape ", operands[0].shape(), " cannot grow to ", shape);
  return operands[0].withShape(shape);
}

View Broadcast::view(const Ints& operand) const { return broadcastView(operand, fixedSizes(shape)); }

std::optional<Alignment> Broadcast::alignment(Operands operands) const {
  return Alignment{differingAxes(padded(operands[0].shape(), std::ssize(shape)), shape)};
}

void Slice::fields(Fields& field) {
  field("begin", begin, Role::Offsets);
  field("shape", shape, Role::Extents);
  field("steps", steps, Role::Extents);
}

Type Slice::infer(Operands operands) const {
  requireCount(operands, 1);
  const Type& x = operands[0];
  for (const size_t count : {begin.size(), shape.size(), steps.size()}) requireEntries(count, x);
  if (contains(steps, 0)) invalid("a slice has a step of 0");
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis].lowerBound() < 1) continue;
    for (const Dim& index : {begin[axis], begin[axis] + (shape[axis] - 1) * steps[axis]})
      if (index.upperBound() < 0 || provablyAtMost(x.shape()[axis], index))
        invalid("index ", index, " lies outside axis ", axis, " of ", x);
  }
  return x.withShape(shape);
}

View Slice::view(const Ints& operand) const {
  View view{denseStrides(operand)};
  for (size_t axis = 0; axis < operand.size(); ++axis) {
    if (shape[axis] != 0) view.offset += begin[axis].value() * view.strides[axis];
    if (shape[axis].value() > 1) view.strides[axis] *= steps[axis];
  }
  return view;
}

std::optional<Alignment> Slice::alignment(Operands operands) const {
  Ints acting = sequence(0, std::ssize(shape));
  std::erase_if(acting, [&](int64_t axis) {
    return begin[axis] == 0 && steps[axis] == 1 && shape[axis] == operands[0].dim(axis);
  });
  return Alignment{acting};
}

Slice sliceOf(const Shape& operand, const std::vector<SliceBounds>& bounds) {
  Slice slice{Shape(operand.size(), 0), operand, Ints(operand.size(), 1)};
  Ints axes;
  for (const SliceBounds& bound : bounds) {
    if (bound.step == 0) invalid("a slice has a step of 0");
    const int64_t axis = axes.emplace_back(resolveAxis(bound.axis, std::ssize(operand)));
    const Dim& size = operand[axis];
    const int64_t step = std::clamp(bound.step, -largestSize, largestSize);
    const Dim stop = isOutOfReach(bound.stop, operand, axis) ? size : indexOf(bound.stop, size);
    const auto [first, count] = rangeOf(indexOf(bound.start, size), stop, step, size);
    slice.begin[axis] = count == 0 ? 0 : first;
    slice.shape[axis] = count;
    slice.steps[axis] = count.upperBound() > 1 ? step : 1;
  }
  resolveAxes(axes, std::ssize(operand));
  return slice;
}

void Iota::fields(Fields& field) {
  field("count", count);
  field("element", element);
}

Type Iota::infer(Operands operands) const {
  requireCount(operands, 0);
  const Type result(element, {count});
  requireNumbers(result);
  return result;
}

void Iota::evaluate(Tensors /*inputs*/, Results results) const {
  results[0] = Tensor::ofInts(element, {count.value()}, sequence(0, count.value()));
}

Type ShapeOf::infer(Operands operands) const {
  requireCount(operands, 1);
  requireIndices(element);
  return {element, {operands[0].isRanked() ? operands[0].rank() : Dim::symbol()}};
}

void ShapeOf::evaluate(Tensors inputs, Results results) const {
  results[0] = Tensor::ofInts(element, {inputs[0].rank()}, inputs[0].shape());
}

std::vector<Op> shapingOps() { return {Identity(), Reshape(), Transpose(), Broadcast(), Slice(), Iota(), ShapeOf()}; }

}  // namespace ferry
