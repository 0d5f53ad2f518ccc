// Lists of axes, sizes and strides, and the permutations between axis orders.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace ferry {

using Ints = std::vector<int64_t>;

// begin, begin + 1, ... end - 1
Ints sequence(int64_t begin, int64_t end);

bool contains(const Ints& values, int64_t value);
bool allEqual(const Ints& values, int64_t value);

// An error if the product overflows.
int64_t product(const Ints& factors);

// The strides, in elements, of a densely packed tensor.
Ints denseStrides(const Ints& shape);

// An axis as a file gives it, perhaps counted from the end, as an index below `rank`. Out of range is an error.
int64_t resolveAxis(int64_t axis, int64_t rank);
// The same for several, sorted. A repeated axis is an error.
Ints resolveAxes(Ints axes, int64_t rank);

// Axis i of a result is axis permutation[i] of the operand.
template <class T>
std::vector<T> permuted(const std::vector<T>& items, const Ints& permutation) {
  std::vector<T> result;
  result.reserve(permutation.size());
  for (const int64_t from : permutation) result.push_back(items.at(static_cast<size_t>(from)));
  return result;
}

template <class T, class Items = std::vector<T>>
std::vector<T> joined(std::vector<T> front, const Items& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

bool isPermutation(const Ints& values);
bool isIdentity(const Ints& permutation);
Ints inverse(const Ints& permutation);

// The permutation that takes axis `from` to position `to` and keeps the others in order.
Ints movingAxis(int64_t rank, int64_t from, int64_t to);

}  // namespace ferry
