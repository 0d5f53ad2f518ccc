#include "ops/formulas/expr.h"

#include <algorithm>

#include "base/error.h"
#include "ops/conversion.h"
#include "ops/squeezing.h"

namespace ferry {
namespace {

bool isNeutral(Binary::Kind kind, const Value* x, const Value* y) {
  if (!Binary{kind}.isArithmetic() || !y->constant() || y->rank() > 0 || y->isQuantized() ||
      x->element() != y->element())
    return false;
  return y->constant()->uniformValue() == (kind == Binary::Add || kind == Binary::Sub ? 0 : 1);
}

Slice wholeOf(const Shape& shape) { return sliceOf(shape, {}); }

Expr sliced(const Expr& x, const Slice& slice) { return Op(slice) == wholeOf(x->shape()) ? x : x.apply(slice); }

}  // namespace

Expr::Expr(Builder& builder, Value* value) : builder_(&builder), value_(value) {
  if (!value) invalid("an input that it needs is left out");
}

Expr Expr::apply(const Op& op, const Values& others) const {
  Values inputs{value_};
  inputs.insert(inputs.end(), others.begin(), others.end());
  return {*builder_, builder_->add(op, inputs)};
}

Expr Expr::like(double number) const { return {*builder_, builder_->scalar(number, value_->element())}; }

Expr Expr::unary(Unary::Kind kind) const { return apply(Unary{kind}); }

Expr Expr::binary(Binary::Kind kind, Value* other) const {
  return other && isNeutral(kind, value_, other) ? *this : apply(Binary{kind}, {other});
}

Expr Expr::binary(Binary::Kind kind, double number) const { return binary(kind, like(number)); }

Expr Expr::clip(Clamp range) const { return range.isNone() ? *this : apply(Clip{range}); }

Expr Expr::select(Value* ifTrue, Value* ifFalse) const { return apply(Select(), {ifTrue, ifFalse}); }

Expr Expr::cast(DType to) const { return value_->element() == to ? *this : apply(Cast{to}); }

Expr Expr::reduce(Reduce::Kind kind, const Ints& axes, bool keepsAxes) const {
  return axes.empty() ? *this : apply(Reduce{kind, resolveAxes(axes, value_->rank()), keepsAxes});
}

Expr Expr::reshape(const Shape& shape) const {
  if (value_->producedBy<SqueezeAll>()) return Expr(*builder_, value_->producer()->input()).reshape(shape);
  const auto isSettled = [](const Dim& size) { return size.lowerBound() >= 0; };
  if (!value_->type().isRanked() && std::ranges::all_of(shape, isSettled)) return apply(Reshape{shape});
  const auto isOpen = [&](const Dim& size) {
    return mayBeNegative(size) && std::ranges::count(value_->shape(), size) == 0;
  };
  const Shape resolved = std::ranges::any_of(shape, isOpen) ? resolveReshape(value_->shape(), shape) : shape;
  return resolved == value_->shape() ? *this : apply(Reshape{resolved});
}

Expr Expr::squeeze(const Ints& axes) const {
  const Ints dropped = resolveAxes(axes, value_->rank());
  Shape shape;
  for (int64_t axis = 0; axis < value_->rank(); ++axis) {
    if (!contains(dropped, axis))
      shape.push_back(value_->dim(axis));
    else if (provablyDifferent(value_->dim(axis), 1))
      invalid("axis ", axis, " of ", value_->type(), " does not have size 1");
  }
  return reshape(shape);
}

Expr Expr::unsqueeze(const Ints& axes) const {
  Shape shape = value_->shape();
  for (const int64_t axis : resolveAxes(axes, value_->rank() + std::ssize(axes))) shape.insert(shape.begin() + axis, 1);
  return reshape(shape);
}

Expr Expr::transpose(const Ints& permutation) const {
  Ints resolved = permutation;
  for (int64_t& axis : resolved) axis = resolveAxis(axis, value_->rank());
  return resolved == sequence(0, value_->rank()) ? *this : apply(Transpose{resolved});
}

Expr Expr::broadcast(const Shape& shape) const {
  const Shape result = broadcastShapes(value_->shape(), shape);
  return result == padded(value_->shape(), std::ssize(result)) ? reshape(result) : apply(Broadcast{result});
}

Expr Expr::slice(const std::vector<SliceBounds>& bounds) const {
  return sliced(*this, sliceOf(value_->shape(), bounds));
}

Expr Expr::narrow(int64_t axis, const Dim& begin, const Dim& size) const {
  Slice slice = wholeOf(value_->shape());
  axis = resolveAxis(axis, value_->rank());
  slice.begin[axis] = begin;
  slice.shape[axis] = size;
  return sliced(*this, slice);
}

Expr Expr::reverse(const Ints& axes) const {
  Slice slice = wholeOf(value_->shape());
  for (const int64_t axis : resolveAxes(axes, value_->rank())) {
    if (slice.shape[axis].upperBound() <= 1) continue;
    slice.begin[axis] = slice.shape[axis] - 1;
    slice.steps[axis] = -1;
  }
  return sliced(*this, slice);
}

Expr Expr::pad(const Shape& before, const Shape& after, Pad::Mode mode, Value* fill) const {
  if (before.size() != value_->shape().size() || after.size() != before.size())
    invalid("the padding ", before, " and ", after, " does not fit ", value_->type());
  Slice crop = wholeOf(value_->shape());
  Pad pad{.mode = mode};
  for (size_t axis = 0; axis < before.size(); ++axis) {
    crop.begin[axis] = max(-before[axis], 0);
    crop.shape[axis] = crop.shape[axis] - crop.begin[axis] - max(-after[axis], 0);
    pad.before.push_back(max(before[axis], 0));
    pad.after.push_back(max(after[axis], 0));
  }
  const Expr cropped = sliced(*this, crop);
  if (joined(pad.before, pad.after) == Shape(2 * before.size(), 0)) return cropped;
  if (mode != Pad::Mode::Constant) return cropped.apply(pad);
  return cropped.apply(pad, {fill ? Expr(*builder_, fill).reshape({}) : like(0)});
}

Expr Expr::alongAxis(int64_t axis, int64_t rank) const {
  Shape shape(rank, 1);
  shape[resolveAxis(axis, rank)] = elementCount(value_->shape());
  return reshape(shape);
}

Expr concat(Builder& b, const Values& parts, int64_t axis) {
  if (parts.empty()) invalid("it has nothing to join");
  Values filledParts;
  for (Value* part : parts)
    if (Expr(b, part)->dim(axis) != 0) filledParts.push_back(part);
  if (filledParts.size() < 2) return {b, filledParts.empty() ? parts[0] : filledParts[0]};
  return {b, b.add(Concat{resolveAxis(axis, filledParts[0]->rank())}, filledParts)};
}

Expr stack(Builder& b, const Values& parts, int64_t axis) {
  Values slabs;
  for (Value* part : parts) slabs.push_back(Expr(b, part).unsqueeze({axis}));
  return concat(b, slabs, axis);
}

Expr filled(Builder& b, const Shape& shape, double value, const Element& element) {
  return Expr(b, b.scalar(value, element)).broadcast(shape);
}

Expr iota(Builder& b, const Dim& count, DType dtype) { return {b, b.add(Iota{count, dtype}, {})}; }

Expr sizeScalar(Builder& b, const Dim& size, DType dtype) {
  const bool isWide = dtype == DType::Int64 || size.isStatic();
  return Expr(b, b.sizes({size}, isWide ? DType::Int64 : DType::Int32, Ints())).cast(dtype);
}

Expr operator-(const Expr& x) { return x.unary(Unary::Neg); }
Expr operator+(const Expr& x, const Expr& y) { return x.binary(Binary::Add, y); }
Expr operator-(const Expr& x, const Expr& y) { return x.binary(Binary::Sub, y); }
Expr operator*(const Expr& x, const Expr& y) { return x.binary(Binary::Mul, y); }
Expr operator/(const Expr& x, const Expr& y) { return x.binary(Binary::Div, y); }

}  // namespace ferry
