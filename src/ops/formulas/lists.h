// Tensor lists: TensorArray, TensorList and sequences. A list is one tensor, [length, element...], so it passes through
// loops and branches like any other, and no target needs ops for it. Elements that were never set are zeros.
//
// A new list needs no element shape: it takes that of the first element written, also inside a loop or a branch.
// Indices are integer tensors that hold one index from 0 to length - 1.
#pragma once

#include "ir/unwritten_list.h"
#include "ops/formulas/expr.h"

namespace ferry {

// Whether the model promises that a list's elements have one shape, as it does by stacking them.
// Without the promise, a write is refused unless that can be proved.
enum class Alike : bool { Unknown, Promised };

Value* newList(Builder& b, const Dim& length, const Element& element);
Dim listLength(const Value* list);
// For a format that declares the elements' shape: an unwritten list becomes zeros, and any other stays as it is.
Value* withElementShape(Builder& b, Value* list, const Shape& shape);

// The list as a tensor. A tensor is a list of its rows as it stands.
Expr stackList(Builder& b, Value* list);
// The elements, joined along one of their axes.
Expr concatList(Builder& b, Value* list, int64_t axis);
Expr getItem(Builder& b, Value* list, Value* index);

// These give the changed list.
Value* setItem(Builder& b, Value* list, Value* index, Value* item, Alike alike);
// `items` is [count, element...], and `indices` is [count].
Value* scatterItems(Builder& b, Value* list, Value* indices, Value* items, Alike alike);
Value* pushItem(Builder& b, Value* list, Value* item, Alike alike);
Value* appendItems(Builder& b, Value* list, Value* items, Alike alike);
Value* insertItem(Builder& b, Value* list, const Dim& position, Value* item, Alike alike);
Value* eraseItem(Builder& b, Value* list, const Dim& position);
Value* resizeList(Builder& b, Value* list, const Dim& length);

// Whether the indices are 0, 1, ... count - 1.
bool countsUpTo(const Value* indices, const Dim& count);

}  // namespace ferry
