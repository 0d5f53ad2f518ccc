#include "ops/formulas/lists.h"

#include "base/error.h"
#include "ops/indexing.h"

namespace ferry {
namespace {

Value* zeros(Builder& b, const Shape& shape, const Element& element) { return filled(b, shape, 0, element); }

Shape itemShape(const Value* list) { return part(list->shape(), 1, list->rank()); }

// The list and a batch of new items, brought to one element shape.
std::pair<Expr, Expr> agree(Builder& b, Value* list, const Expr& items, Alike alike) {
  const Shape wanted = itemShape(items);
  const Expr known(b, withElementShape(b, list, wanted));
  const Shape held = itemShape(known);
  if (held == wanted) return {known, items};

  const auto refuse = [&](const Message& how) {
    unsupported("a tensor list holds elements of the shapes ", held, " and ", wanted, ", which ", how);
  };
  if (held.size() != wanted.size()) refuse("differ");
  // A size that only the loop's body knows is 0 in the list until the first write.
  Shape common{known->dim(0)};
  Shape growth{0};
  for (size_t axis = 0; axis < held.size(); ++axis) {
    if (held[axis] != 0 && provablyDifferent(held[axis], wanted[axis])) refuse("differ");
    const bool isSettled = held[axis].isStatic() && held[axis] != 0;
    common.push_back(isSettled ? held[axis] : max(held[axis], wanted[axis]));
    growth.push_back(common.back() - held[axis]);
  }
  if (alike == Alike::Unknown) refuse(message("may differ; ", option("inputShapes"), " may settle that"));
  const Expr grown = known.pad(Shape(growth.size()), growth).reshape(common);
  common[0] = items->dim(0);
  return {grown, items.reshape(common)};
}

}  // namespace

Value* newList(Builder& b, const Dim& length, const Element& element) {
  return b.add(UnwrittenList{max(length, 0), element, zeros}, {});
}

Dim listLength(const Value* list) {
  return isUnwritten(list) ? list->producedBy<UnwrittenList>()->length : list->dim(0);
}

Value* withElementShape(Builder& b, Value* list, const Shape& shape) {
  return isUnwritten(list) ? zeros(b, joined({listLength(list)}, shape), list->element()) : list;
}

Expr stackList(Builder& b, Value* list) {
  const Expr tensor(b, list);
  if (isUnwritten(tensor)) UnwrittenList::refuse();
  return tensor;
}

Expr concatList(Builder& b, Value* list, int64_t axis) {
  const Expr stacked = stackList(b, list);
  Shape shape = itemShape(stacked);
  axis = resolveAxis(axis, std::ssize(shape));
  shape[axis] = shape[axis] * stacked->dim(0);
  return stacked.transpose(movingAxis(stacked->rank(), 0, axis)).reshape(shape);
}

Expr getItem(Builder& b, Value* list, Value* index) {
  return stackList(b, list).apply(Gather(), {Expr(b, index).reshape({})});
}

Value* setItem(Builder& b, Value* list, Value* index, Value* item, Alike alike) {
  const auto [whole, row] = agree(b, list, Expr(b, item).unsqueeze({0}), alike);
  const Shape position = b.readSizes(index);
  if (position.size() != 1) invalid("an index into a tensor list has ", position.size(), " elements");
  // Only a loop that never runs can write to a list of no elements.
  if (whole->dim(0) == 0) return whole;
  return whole.apply(UpdateSlice{joined(position, Shape(whole->rank() - 1))}, {row});
}

Value* scatterItems(Builder& b, Value* list, Value* indices, Value* items, Alike alike) {
  if (countsUpTo(indices, listLength(list))) return items;
  const auto [whole, rows] = agree(b, list, Expr(b, items), alike);
  return whole.apply(ScatterNd(), {Expr(b, indices).unsqueeze({1}), rows});
}

Value* pushItem(Builder& b, Value* list, Value* item, Alike alike) {
  return appendItems(b, list, Expr(b, item).unsqueeze({0}), alike);
}

Value* appendItems(Builder& b, Value* list, Value* items, Alike alike) {
  if (listLength(list) == 0) return items;
  const auto [whole, rows] = agree(b, list, Expr(b, items), alike);
  return concat(b, {whole, rows}, 0);
}

Value* insertItem(Builder& b, Value* list, const Dim& position, Value* item, Alike alike) {
  if (position == listLength(list)) return pushItem(b, list, item, alike);
  const auto [whole, row] = agree(b, list, Expr(b, item).unsqueeze({0}), alike);
  return concat(b, {whole.narrow(0, 0, position), row, whole.narrow(0, position, whole->dim(0) - position)}, 0);
}

Value* eraseItem(Builder& b, Value* list, const Dim& position) {
  const Expr whole = stackList(b, list);
  const Dim after = whole->dim(0) - position - 1;
  const Expr front = whole.narrow(0, 0, position);
  return after == 0 ? front : concat(b, {front, whole.narrow(0, position + 1, after)}, 0);
}

Value* resizeList(Builder& b, Value* list, const Dim& length) {
  if (isUnwritten(list)) return newList(b, length, list->element());
  const Expr whole(b, list);
  const Shape none(list->rank());
  Shape after = none;
  after.at(0) = length - list->dim(0);
  const bool grows = provablyAtMost(list->dim(0), length) && after[0] != 0;
  return grows ? whole.apply(Pad{none, after}, {whole.like(0)}) : whole.pad(none, after);
}

bool countsUpTo(const Value* indices, const Dim& count) {
  if (indices->shape() != Shape{count}) return false;
  const Constant* known = indices->constant();
  return known ? known->ints() == sequence(0, count.value()) : indices->producedBy<Iota>() != nullptr;
}

}  // namespace ferry
