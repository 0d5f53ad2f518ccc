#include "ops/formulas/short_formulas.h"

#include "base/error.h"
#include "ops/formulas/segments.h"

namespace ferry {
namespace {

// Each round multiplies by the products that lie twice as far back as in the round before.
Expr productByDoubling(Expr x, const CumSum& how) {
  const auto shifted = [&](int64_t distance) {
    Shape before(x->rank());
    Shape after = before;
    before[how.axis] = how.reverse ? -distance : distance;
    after[how.axis] = -before[how.axis];
    return x.pad(before, after, Pad::Mode::Constant, x.like(1));
  };
  const int64_t length = x->dim(how.axis).value();
  if (how.exclusive && length > 0) x = shifted(1);
  for (int64_t distance = 1; distance < length; distance *= 2) x = x * shifted(distance);
  return x;
}

// Each result is the product of one row of a triangular matrix.
Expr productByRows(const Expr& x, const CumSum& how) {
  const Ints order = movingAxis(x->rank(), how.axis, x->rank() - 1);
  const Dim size = x->dim(how.axis);
  const Dim own = how.exclusive ? -1 : 0;
  const Expr factors = bandMask(x.builder(), size, size, how.reverse ? own : size, how.reverse ? size : own);
  const Expr rows = factors.select(x.transpose(order).unsqueeze({-2}), x.like(1));
  return rows.reduce(Reduce::Prod, {-1}, false).transpose(inverse(order));
}

}  // namespace

Expr elu(const Expr& x, double alpha) {
  return alpha == 1 ? x.unary(Unary::Elu) : x.clip(Clamp::relu()) + x.clip({.max = 0}).unary(Unary::Elu) * alpha;
}

Expr celu(const Expr& x, double alpha) {
  if (alpha > 0) return (x / alpha).unary(Unary::Elu) * alpha;
  return x.clip(Clamp::relu()) + (x.clip({.max = 0}) / alpha).unary(Unary::Expm1) * alpha;
}

Expr logSumExp(const Expr& x, const Ints& axes, bool keepsAxes) {
  // Shifting by an infinite maximum would give NaN.
  const Expr shift = x.reduce(Reduce::Max, axes).clip({lowestOf(x->dtype()), highestOf(x->dtype())});
  const Expr logarithm = (x - shift).unary(Unary::Exp).reduce(Reduce::Sum, axes, keepsAxes).unary(Unary::Log);
  return logarithm + shift.reshape(logarithm->shape());
}

Expr cumulativeProduct(const Expr& x, const CumSum& how) {
  return x->dim(how.axis).isStatic() ? productByDoubling(x, how) : productByRows(x, how);
}

Expr clampedShift(Binary::Kind direction, const Expr& x, const Expr& amount) {
  const double low = isUnsigned(x->dtype()) ? -Clamp::unbounded : 0;
  return x.binary(direction, amount.clip({low, static_cast<double>((8 * byteSize(x->dtype())) - 1)}));
}

Expr cropped(Expr x, const Shape& like, int64_t firstAxis, Ints offsets) {
  const int64_t count = x->rank() - firstAxis;
  if (offsets.size() < 2) offsets.assign(count, offsets.empty() ? 0 : offsets[0]);
  if (std::ssize(offsets) != count) invalid("it has ", offsets.size(), " offsets for ", count, " axes");
  const Shape sizes = part(like, firstAxis, x->rank());
  for (int64_t i = 0; i < count; ++i) x = x.narrow(firstAxis + i, offsets[i], sizes[i]);
  return x;
}

Expr sliceBySizes(const Expr& x, const Shape& begin, const Shape& sizes) {
  Slice slice{begin, sizes, Ints(x->rank(), 1)};
  if (std::ssize(begin) != x->rank() || std::ssize(sizes) != x->rank())
    invalid("the slice of ", sizes, " from ", begin, " does not fit ", x->type());
  for (size_t axis = 0; axis < sizes.size(); ++axis)
    slice.shape[axis] = choose(less(sizes[axis], 0), x->shape()[axis] - begin[axis], sizes[axis]);
  return x.apply(slice);
}

}  // namespace ferry
