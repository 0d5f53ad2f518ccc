#include "ops/formulas/strided_slice.h"

#include "base/error.h"

namespace ferry {

Expr stridedSlice(const Expr& x, const StridedSlice& items) {
  const int64_t count = std::ssize(items.begin);
  if (count != std::ssize(items.end) || count != std::ssize(items.strides) || count > maximumRank)
    invalid("its begin, end and strides are ", items.begin, ", ", items.end, " and ", items.strides);
  const auto has = [](int64_t mask, int64_t item) { return ((mask >> item) & 1) != 0; };
  int64_t spare = x->rank();  // the axes that an ellipsis stands for
  for (int64_t i = 0; i < count; ++i) spare -= has(items.ellipsisMask | items.newAxisMask, i) ? 0 : 1;
  if (spare < 0) invalid("it indexes more axes than the shape ", x->shape(), " has");

  Slice slice{Shape(x->rank()), x->shape(), Ints(x->rank(), 1)};
  Shape result;
  int64_t axis = 0;
  const auto keepSpareAxes = [&] {
    for (; spare > 0; --spare) result.push_back(x->dim(axis++));
  };
  for (int64_t i = 0; i < count; ++i) {
    if (has(items.ellipsisMask, i)) {
      keepSpareAxes();
    } else if (has(items.newAxisMask, i)) {
      result.emplace_back(1);
    } else if (has(items.shrinkMask, i)) {
      slice.begin[axis] = choose(less(items.begin[i], 0), items.begin[i] + x->dim(axis), items.begin[i]);
      slice.shape[axis++] = 1;
    } else {
      const int64_t step = items.strides[i];
      const Dim start = !has(items.beginMask, i) ? items.begin[i] : step > 0 ? 0 : -1;
      const Dim stop = !has(items.endMask, i) ? items.end[i] : step > 0 ? INT64_MAX : INT64_MIN;
      const Slice along = sliceOf({x->dim(axis)}, {{0, start, stop, step}});
      slice.begin[axis] = along.begin[0];
      slice.steps[axis] = along.steps[0];
      result.push_back(slice.shape[axis++] = along.shape[0]);
    }
  }
  keepSpareAxes();
  const bool isWhole = slice.shape == x->shape() && allEqual(slice.steps, 1);
  return (isWhole ? x : x.apply(slice)).reshape(result);
}

}  // namespace ferry
