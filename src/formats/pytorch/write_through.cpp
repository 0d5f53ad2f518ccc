#include "formats/pytorch/write_through.h"

#include <algorithm>

#include "ops/indexing.h"

namespace ferry::pytorch {
namespace {

// Each index of the axis picks its old element, or one of the update's.
Expr interleaved(const Expr& x, const Expr& update, int64_t axis, const Dim& begin, int64_t step) {
  Builder& b = x.builder();
  const auto number = [&](const Dim& size) { return sizeScalar(b, size, DType::Int32); };
  const Expr own = iota(b, x->dim(axis));
  const Expr last = number(update->dim(axis) - 1);
  const Expr nearest = ((own - number(begin)) / step).binary(Binary::Max, 0.0).binary(Binary::Min, last);
  const Expr isWritten = (nearest * step + number(begin)).binary(Binary::Equal, own);
  return concat(b, {x, update}, axis).apply(Gather{axis}, {isWritten.select(nearest + number(x->dim(axis)), own)});
}

// A view slices one axis at a time.
Expr withSliceWritten(const Expr& x, const Slice& slice, const Expr& update) {
  for (int64_t axis = 0; axis < x->rank(); ++axis)
    if (slice.steps[axis] != 1) return interleaved(x, update, axis, slice.begin[axis], slice.steps[axis]);
  return x.apply(UpdateSlice{slice.begin}, {update});
}

// `shown` is a step of the view in the scratch graph, whose input stands for `base`.
Expr replayed(const Expr& base, const Value* shown) {
  const Node* step = shown->producer();
  if (!step) return base;
  const Values results = base.builder().addAll(step->op(), {replayed(base, step->input())});
  return {base.builder(), results[std::ranges::find(step->outputs(), shown) - step->outputs().begin()]};
}

Expr undone(const Expr& base, const Value* shown, Expr update) {
  if (shown->constant()) return base;  // the view is empty
  update = update.reshape(shown->shape());
  const Node* step = shown->producer();
  if (!step) return update;
  const Value* source = step->inputs().size() == 1 ? step->input() : nullptr;
  if (const auto* transpose = step->as<Transpose>()) {
    update = update.transpose(inverse(transpose->permutation));
  } else if (const auto* slice = step->as<Slice>()) {
    update = withSliceWritten(replayed(base, source), *slice, update);
  } else if (const auto* split = step->as<Split>()) {
    Shape begin(shown->rank());
    for (size_t i = 0; step->output(i) != shown; ++i) begin[split->axis] = begin[split->axis] + split->sizes[i];
    update = replayed(base, source).apply(UpdateSlice{begin}, {update});
  } else if (!step->is<Reshape>()) {
    unsupported("an in-place op writes through this view, which we cannot follow; clone the view first");
  }
  return undone(base, source, update);
}

}  // namespace

Expr writtenThrough(const Reading& n, const Respeller<Reading>& view, Value* update, size_t base, size_t result) {
  // In a graph of its own the operand is no constant, so no step folds away.
  Graph scratch;
  Builder b(scratch);
  Values standIns;
  if (base >= n.call.operands.size()) invalid("it has no tensor to write to");
  for (const Item& operand : n.call.operands) {
    Value* value = n.inputs()[operand.operand];
    const bool isSize = operand.operand != base && isInteger(value->dtype()) && value->rank() == 0;
    standIns.push_back(isSize ? b.sizes(n.b.readSizes(value), DType::Int64, Ints())
                              : scratch.addInput(value->type().withElement(widened(value->dtype()))));
  }
  const Values shown = respell(view, Reading(b, standIns, n.translation, n.call));
  if (result >= shown.size()) invalid("it has too many results");
  const Expr whole = Expr(n.b, n.inputs()[base]).cast(standIns[base]->dtype());
  return undone(whole, shown[result], Expr(n.b, update).cast(whole->dtype()));
}

}  // namespace ferry::pytorch
