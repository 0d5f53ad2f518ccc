#include "rewrite/axes/transposes.h"

#include <algorithm>

#include "rewrite/axes/regrouping.h"

namespace ferry {
namespace {

// The coarsest axes into which those of two shapes can both be split, and which of them each axis is made of.
struct Refinement {
  bool add(const Shape& from, const Shape& to, const ReshapeGroup& group) {
    Shape left = permuted(from, group.from);
    Shape right = permuted(to, group.to);
    size_t i = 0;
    size_t j = 0;
    while (i < left.size() && j < right.size()) {
      // The last axis of a group holds whatever the other side has left, whether or not that can be proved.
      const bool isLeftSmaller = j + 1 == right.size() || (i + 1 < left.size() && divides(left[i], right[j]));
      if (!isLeftSmaller && i + 1 < left.size() && !divides(right[j], left[i])) return false;
      const Dim size = isLeftSmaller ? left[i] : right[j];
      partsOfFrom[group.from[i]].push_back(std::ssize(sizes));
      partsOfTo[group.to[j]].push_back(std::ssize(sizes));
      sizes.push_back(size);
      const bool areEqual = left[i] == right[j];
      (isLeftSmaller ? right[j] : left[i]) = floorDiv(isLeftSmaller ? right[j] : left[i], size);
      i += isLeftSmaller || areEqual ? 1 : 0;
      j += !isLeftSmaller || areEqual ? 1 : 0;
    }
    return i == left.size() && j == right.size();
  }

  static bool divides(const Dim& divisor, const Dim& size) { return floorDiv(size, divisor) * divisor == size; }

  std::vector<Ints> partsOfFrom;
  std::vector<Ints> partsOfTo;
  Shape sizes;
};

Ints flattened(const std::vector<Ints>& lists) {
  Ints all;
  for (const Ints& list : lists) all = joined(std::move(all), list);
  return all;
}

}  // namespace

Transposition compacted(const Transposition& given) {
  std::vector<Ints> runs;
  for (const int64_t axis : given.permutation) {
    if (given.shape[axis] == 1) continue;
    const bool continues = !runs.empty() && runs.back().back() < axis &&
                           elementCount(part(given.shape, runs.back().back() + 1, axis)) == 1;
    if (!continues) runs.emplace_back();
    runs.back().push_back(axis);
  }
  std::vector<Ints> groups = runs;
  std::ranges::sort(groups);
  Transposition result{groupedShape(given.shape, groups)};
  for (const Ints& run : runs) result.permutation.push_back(std::ranges::find(groups, run) - groups.begin());
  return result;
}

std::optional<Transposition> composed(const Transposition& first, const Transposition& second) {
  const Shape between = permuted(first.shape, first.permutation);
  Refinement parts{std::vector<Ints>(between.size()), std::vector<Ints>(second.shape.size())};
  for (const ReshapeGroup& group : factorReshape(between, second.shape))
    if (!parts.add(between, second.shape, group)) return std::nullopt;
  const Ints before = flattened(permuted(parts.partsOfFrom, inverse(first.permutation)));
  const Ints after = flattened(permuted(parts.partsOfTo, second.permutation));
  return compacted({permuted(parts.sizes, before), permuted(inverse(before), after)});
}

}  // namespace ferry
