#include "ir/shape.h"

#include <algorithm>

#include "base/error.h"

namespace ferry {
namespace {

Ints nonUnitAxes(const Shape& shape) {
  Ints axes = sequence(0, std::ssize(shape));
  std::erase_if(axes, [&](int64_t axis) { return shape[axis] == 1; });
  return axes;
}

// The shortest leading runs of two axis lists that hold equally many elements; all of both if none can be proved to.
ReshapeGroup leadingGroup(const Shape& from, const Ints& fromAxes, const Shape& to, const Ints& toAxes) {
  Dim fromCount = 1;
  for (auto fromEnd = fromAxes.begin(); fromEnd != fromAxes.end();) {
    fromCount = fromCount * from[*fromEnd++];
    Dim toCount = 1;
    for (auto toEnd = toAxes.begin(); toEnd != toAxes.end();) {
      toCount = toCount * to[*toEnd++];
      if (fromCount == toCount) return {{fromAxes.begin(), fromEnd}, {toAxes.begin(), toEnd}};
    }
  }
  return {fromAxes, toAxes};
}

}  // namespace

Shape shapeOf(const Ints& sizes) { return {sizes.begin(), sizes.end()}; }

bool isStatic(const Shape& shape) { return std::ranges::all_of(shape, &Dim::isStatic); }

Ints fixedSizes(const Shape& shape) {
  Ints sizes;
  for (const Dim& dim : shape) sizes.push_back(dim.value());
  return sizes;
}

Ints sizesOr(const Shape& shape, int64_t fallback) {
  Ints sizes;
  for (const Dim& dim : shape) sizes.push_back(dim.valueOr(fallback));
  return sizes;
}

Dim elementCount(const Shape& shape) { return shape.empty() ? 1 : Dim::make(Dim::Form::Product, shape); }

Shape part(const Shape& shape, int64_t begin, int64_t end) {
  if (begin < 0 || begin > end || end > std::ssize(shape)) invalid("the shape ", shape, " has too few axes");
  return {shape.begin() + begin, shape.begin() + end};
}

Shape padded(const Shape& shape, int64_t rank) {
  return joined(Shape(std::max<int64_t>(rank - std::ssize(shape), 0), 1), shape);
}

Shape broadcastShapes(const Shape& a, const Shape& b) {
  Shape result = padded(a, std::ssize(b));
  const Shape other = padded(b, std::ssize(a));
  for (size_t axis = 0; axis < result.size(); ++axis) result[axis] = broadcast(result[axis], other[axis]);
  return result;
}

Dim unify(const Dim& a, const Dim& b) {
  if (provablyDifferent(a, b)) invalid("the sizes ", a, " and ", b, " should be equal");
  return b.isStatic() || (!a.isStatic() && b.complexity() < a.complexity()) ? b : a;
}

bool mayBeNegative(const Dim& size) {
  if (size.lowerBound() >= 0) return false;
  Shape symbols;
  size.collectSymbols(symbols);
  return size.isStatic() || std::ranges::any_of(symbols, [](const Dim& symbol) { return symbol.lowerBound() < 0; });
}

Shape resolveReshape(const Shape& source, Shape requested) {
  if (std::ranges::count(requested, Dim(-1)) > 1) invalid("the shape ", requested, " has more than one -1");
  Shape remaining = source;
  Shape divisors;
  bool isOpen = false;
  for (const Dim& size : requested) {
    if (size.upperBound() < -1) invalid("the shape ", requested, " has a negative size");
    isOpen |= mayBeNegative(size);
    const auto twin = std::ranges::find(remaining, size);
    if (twin != remaining.end())
      remaining.erase(twin);
    else
      divisors.push_back(mayBeNegative(size) ? max(size, -size) : size);
  }
  if (!isOpen) return requested;
  // Beside a -1 no size is 0, but a size that only may be -1 says nothing of the others.
  const bool isCertain = std::ranges::count(requested, Dim(-1)) == 1;
  const Dim divisor = elementCount(divisors);
  const Dim rest = floorDiv(elementCount(remaining), isCertain && divisor != 0 ? divisor : max(divisor, 1));
  for (Dim& size : requested)
    if (mayBeNegative(size)) size = choose(less(size, 0), rest, size);
  return requested;
}

std::vector<ReshapeGroup> factorReshape(const Shape& from, const Shape& to) {
  std::vector<ReshapeGroup> groups;
  Ints fromAxes = nonUnitAxes(from);
  Ints toAxes = nonUnitAxes(to);
  while (!fromAxes.empty() || !toAxes.empty()) {
    const ReshapeGroup& group = groups.emplace_back(leadingGroup(from, fromAxes, to, toAxes));
    fromAxes.erase(fromAxes.begin(), fromAxes.begin() + std::ssize(group.from));
    toAxes.erase(toAxes.begin(), toAxes.begin() + std::ssize(group.to));
  }
  return groups;
}

bool keepsElementOrder(const Shape& shape, const Ints& permutation) {
  Ints moved = permutation;
  std::erase_if(moved, [&](int64_t axis) { return shape.at(axis) == 1; });
  return std::ranges::is_sorted(moved);
}

}  // namespace ferry
