// Arithmetic on whole shapes.
#pragma once

#include <optional>

#include "ir/dim.h"

namespace ferry {

constexpr int64_t maximumRank = 32;

Shape shapeOf(const Ints& sizes);
bool isStatic(const Shape& shape);
// The refusal of Dim::value if a size is dynamic.
Ints fixedSizes(const Shape& shape);
// Dynamic sizes become `fallback`.
Ints sizesOr(const Shape& shape, int64_t fallback);

Dim elementCount(const Shape& shape);
// The sizes of axes [begin, end).
Shape part(const Shape& shape, int64_t begin, int64_t end);
// For a front that is written as a list.
inline Shape joined(std::initializer_list<Dim> front, const Shape& back) { return joined(Shape(front), back); }
// With leading axes of size 1 up to `rank`.
Shape padded(const Shape& shape, int64_t rank);
Shape broadcastShapes(const Shape& a, const Shape& b);

// One size from two that the model promises are equal, static if either is. Provably different ones are an error.
Dim unify(const Dim& a, const Dim& b);

// Whether a size in a requested shape may be the -1. A formula such as h - 2 is a size, and so never negative; a number
// that is read at run time may be a marker.
bool mayBeNegative(const Dim& size);
// A requested shape in which one size may be -1, filled in so that it holds the elements of `source`.
Shape resolveReshape(const Shape& source, Shape requested);

// A reshape as independent steps: each turns a run of the source's axes into a run of the result's.
// Axes of size 1 belong to no group.
struct ReshapeGroup {
  Ints from;
  Ints to;
};
std::vector<ReshapeGroup> factorReshape(const Shape& from, const Shape& to);

// Whether transposing leaves the elements in their order, because only axes of size 1 move.
bool keepsElementOrder(const Shape& shape, const Ints& permutation);

}  // namespace ferry
