#include "formats/onnx/read/sequences.h"

#include <algorithm>

#include "formats/onnx/container.h"
#include "formats/onnx/read/reading.h"
#include "ops/formulas/lists.h"

namespace ferry::onnx {
namespace {

constexpr int64_t mostItems = 4096;  // a longer sequence is held as a list

const Container& containerOf(const Value* value) {
  if (!isSequence(value)) invalid("its input is not a sequence");
  return *value->producedBy<Container>();
}

// Null unless each item is a value of its own.
const Values* itemsOf(const Value* sequence) {
  return containerOf(sequence).kind == Container::Items ? &sequence->producer()->inputs() : nullptr;
}

Expr sequenceOfItems(Builder& b, const Values& items, const Element& element) {
  return {b, b.add(Container{Container::Items, element}, items)};
}

Dim lengthOf(const Value* sequence) {
  const Values* items = itemsOf(sequence);
  return items ? Dim(std::ssize(*items)) : listLength(sequence->producer()->input());
}

// Input `index` as a position from the start; `room` is 1 where the position after the last item is one too.
Dim positionIn(const Reading& n, size_t index, int64_t room) {
  const Dim length = lengthOf(n[0]);
  const Dim given = n.has(index) ? n.size(index) : length + room - 1;
  const Dim position = n.has(index) ? given + less(given, 0) * length : given;
  if (position.upperBound() < 0 || provablyAtMost(length + room, position))
    invalid("the position ", given, " is outside a sequence of length ", length);
  return position;
}

Expr empty(const Reading& n) { return sequenceOfItems(n.b, {}, n.dtype("dtype", DType::Float32)); }

Expr construct(const Reading& n) { return sequenceOfItems(n.b, n.inputs(), n[0]->element()); }

Expr length(const Reading& n) { return sizeScalar(n.b, lengthOf(n[0]), DType::Int64); }

Expr at(const Reading& n) {
  const Dim position = positionIn(n, 1, 0);
  if (const Values* items = itemsOf(n[0]); items && position.isStatic()) return {n.b, items->at(position.value())};
  return getItem(n.b, listOf(n.b, n[0]), sizeScalar(n.b, position, DType::Int32));
}

Expr insert(const Reading& n) {
  const Dim position = positionIn(n, 2, 1);
  if (!itemsOf(n[0]) || !position.isStatic())
    return {n.b, sequenceOf(n.b, insertItem(n.b, listOf(n.b, n[0]), position, n[1], Alike::Unknown))};
  Values items = *itemsOf(n[0]);
  items.insert(items.begin() + position.value(), n[1]);
  return sequenceOfItems(n.b, items, n[1]->element());
}

Expr erase(const Reading& n) {
  const Dim position = positionIn(n, 1, 0);
  if (!itemsOf(n[0]) || !position.isStatic())
    return {n.b, sequenceOf(n.b, eraseItem(n.b, listOf(n.b, n[0]), position))};
  Values items = *itemsOf(n[0]);
  items.erase(items.begin() + position.value());
  return sequenceOfItems(n.b, items, containerOf(n[0]).element);
}

Expr join(const Reading& n) {
  const int64_t axis = n.integer("axis");
  const bool stacks = n.flag("new_axis");
  if (const Values* items = itemsOf(n[0])) return stacks ? stack(n.b, *items, axis) : concat(n.b, *items, axis);
  if (!stacks) return concatList(n.b, listOf(n.b, n[0]), axis);
  const Expr rows = stackList(n.b, listOf(n.b, n[0]));
  return rows.transpose(movingAxis(rows->rank(), 0, resolveAxis(axis, rows->rank())));
}

Expr split(const Reading& n) {
  const Expr x = n[0];
  const int64_t axis = n.axis("axis", x->rank(), 0);
  const bool dropsAxis = !n.has(1) && !n.flag("keepdims", true);
  Shape sizes = n.has(1) ? n.sizes(1) : Shape{1};
  if (!n.has(1) || n[1]->rank() == 0) {
    const int64_t size = sizes.at(0).value();
    if (size < 1) invalid("it splits into parts of size ", size);
    const Dim count = ceilDiv(x->dim(axis), size);
    if (size == 1 && count.upperBound() > mostItems) {
      const Expr rows = x.transpose(movingAxis(x->rank(), axis, 0));
      return {n.b, sequenceOf(n.b, dropsAxis ? rows : rows.unsqueeze({axis + 1}))};
    }
    if (count.value() > mostItems) unsupported("it splits into ", count, " parts; the limit is ", mostItems);
    sizes.clear();
    for (int64_t i = 0; i < count.value(); ++i) sizes.push_back(min(x->dim(axis) - i * size, size));
  }
  Values items = sizes.empty() ? Values() : n.b.addAll(Split{axis, sizes}, {x});
  if (dropsAxis)
    for (Value*& item : items) item = Expr(n.b, item).squeeze({axis});
  return sequenceOfItems(n.b, items, x->element());
}

Values map(const Reading& n) {
  const int64_t count = lengthOf(n[0]).value();
  if (count == 0 || count > mostItems) unsupported("it maps a sequence of ", count, " items");
  std::vector<Values> results(n.outputCount);
  for (int64_t i = 0; i < count; ++i) {
    Values arguments = n.inputs();
    for (Value*& argument : arguments)
      if (isSequence(argument)) argument = at(n.with({argument, sizeScalar(n.b, i, DType::Int64)}));
    const Values mapped = n.call("body", n.b, arguments);
    if (mapped.size() < results.size()) invalid("its body has too few outputs");
    for (size_t slot = 0; slot < results.size(); ++slot) results[slot].push_back(mapped[slot]);
  }
  Values sequences;
  for (const Values& items : results) sequences.push_back(sequenceOfItems(n.b, items, items[0]->element()));
  return sequences;
}

// Null for an optional that is empty. A tensor or a sequence counts as one that holds it.
Value* contentOf(Value* value) {
  if (!value || !value->producedBy<Container>() || isSequence(value)) return value;
  return value->producer()->inputs().empty() ? nullptr : value->producer()->input();
}

Expr optional(const Reading& n) {
  return {n.b, n.b.add(Container{Container::Optional}, n.has(0) ? Values{n[0]} : Values())};
}

Expr hasContent(const Reading& n) { return filled(n.b, {}, contentOf(n.optional(0)) ? 1 : 0, DType::Bool); }

Expr content(const Reading& n) { return {n.b, contentOf(n.optional(0))}; }

}  // namespace

bool isSequence(const Value* value) {
  const Container* container = value ? value->producedBy<Container>() : nullptr;
  return container && container->kind != Container::Optional;
}

Value* listOf(Builder& b, Value* sequence) {
  const Values* items = itemsOf(sequence);
  if (!items) return sequence->producer()->input();
  if (items->empty()) return newList(b, 0, containerOf(sequence).element);
  for (const Value* item : *items)
    if (item->type() != items->front()->type())
      unsupported("a sequence holds both ", items->front()->type(), " and ", item->type(),
                  ", so it cannot be used in a loop, a branch or at a position that is known only at run time");
  return stack(b, *items, 0);
}

Value* sequenceOf(Builder& b, Value* list) {
  if (isUnwritten(list)) return sequenceOfItems(b, {}, list->element());
  return b.add(Container{Container::Rows, list->element()}, {list});
}

Respellings sequenceRespellings() {
  static const Respelling rows[] = {
      {"ConcatFromSequence", join, Keep::Never},
      {"Optional", optional, Keep::Never},
      {"OptionalGetElement", content, Keep::Never},
      {"OptionalHasElement", hasContent, Keep::Never},
      {"SequenceAt", at, Keep::Never},
      {"SequenceConstruct", construct, Keep::Never},
      {"SequenceEmpty", empty, Keep::Never},
      {"SequenceErase", erase, Keep::Never},
      {"SequenceInsert", insert, Keep::Never},
      {"SequenceLength", length, Keep::Never},
      {"SequenceMap", map, Keep::Never},
      {"SplitToSequence", split, Keep::Never},
  };
  return rows;
}

}  // namespace ferry::onnx
