#include "base/ints.h"

#include <algorithm>

#include "base/error.h"

namespace ferry {

Ints sequence(int64_t begin, int64_t end) {
  Ints values;
  for (int64_t value = begin; value < end; ++value) values.push_back(value);
  return values;
}

bool contains(const Ints& values, int64_t value) { return std::ranges::find(values, value) != values.end(); }

bool allEqual(const Ints& values, int64_t value) { return std::ranges::count(values, value) == std::ssize(values); }

int64_t product(const Ints& factors) {
  int64_t result = 1;
  for (const int64_t factor : factors)
    if (__builtin_mul_overflow(result, factor, &result)) invalid("the size ", factors, " overflows");
  return result;
}

Ints denseStrides(const Ints& shape) {
  Ints strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis) strides[axis - 2] = product({strides[axis - 1], shape[axis - 1]});
  return strides;
}

int64_t resolveAxis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank) invalid("axis ", axis, " is out of range for rank ", rank);
  return axis < 0 ? axis + rank : axis;
}

Ints resolveAxes(Ints axes, int64_t rank) {
  for (int64_t& axis : axes) axis = resolveAxis(axis, rank);
  std::ranges::sort(axes);
  if (std::ranges::adjacent_find(axes) != axes.end()) invalid("the axes ", axes, " name one axis twice");
  return axes;
}

bool isPermutation(const Ints& values) {
  Ints sorted = values;
  std::ranges::sort(sorted);
  return isIdentity(sorted);
}

bool isIdentity(const Ints& permutation) { return permutation == sequence(0, std::ssize(permutation)); }

Ints inverse(const Ints& permutation) {
  Ints result(permutation.size());
  for (size_t to = 0; to < permutation.size(); ++to) result.at(permutation[to]) = static_cast<int64_t>(to);
  return result;
}

Ints movingAxis(int64_t rank, int64_t from, int64_t to) {
  Ints permutation = sequence(0, rank);
  permutation.erase(permutation.begin() + from);
  permutation.insert(permutation.begin() + to, from);
  return permutation;
}

}  // namespace ferry
