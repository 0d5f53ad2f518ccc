#include "rewrite/axes/regrouping.h"

#include <algorithm>

#include "ops/formulas/expr.h"
#include "rewrite/staging.h"

namespace ferry {
namespace {

bool hasScalesAlongAxis(const Value* value) { return value->element().isPerAxis(); }

// A list of axes says that the op sees them as one set of elements, as a reduction does.
bool actsOnAxesTogether(const Op& op) {
  const auto listsAxes = [](const Field& field) { return field.role == Role::Axis && field.kind == Field::Kind::Ints; };
  return op.as<Broadcast>() || std::ranges::any_of(op.fields(), listsAxes);
}

// `entries`, with the entry for one axis taken from `other`.
template <class T>
std::vector<T> with(std::vector<T> entries, int64_t axis, const std::vector<T>& other) {
  entries[axis] = other[axis];
  return entries;
}

Value* inTwoSteps(const Expr& x, const Node& node, int64_t axis) {
  const Shape zeros(node.output()->shape().size(), 0);
  const Shape ones(zeros.size(), 1);
  if (const auto* slice = node.as<Slice>()) {
    const Ints unit(zeros.size(), 1);
    return x
        .apply(Slice{with(zeros, axis, slice->begin), with(x->shape(), axis, slice->shape),
                     with(unit, axis, slice->steps)})
        .apply(Slice{with(slice->begin, axis, zeros), slice->shape, with(slice->steps, axis, unit)});
  }
  if (const auto* pad = node.as<Pad>()) {
    const Values fill(node.inputs().begin() + 1, node.inputs().end());
    return x.apply(Pad{with(zeros, axis, pad->before), with(zeros, axis, pad->after), pad->mode}, fill)
        .apply(Pad{with(pad->before, axis, zeros), with(pad->after, axis, zeros), pad->mode}, fill);
  }
  if (const auto* tile = node.as<Tile>())
    return x.apply(Tile{with(ones, axis, tile->repeats)}).apply(Tile{with(tile->repeats, axis, ones)});
  if (const auto* broadcast = node.as<Broadcast>())
    return x.apply(Broadcast{with(padded(x->shape(), std::ssize(ones)), axis, broadcast->shape)}).apply(*broadcast);
  const auto* reduce = node.as<Reduce>();
  if (!reduce || touchesQuantized(node)) return nullptr;
  if (reduce->kind == Reduce::Mean && !isFloat(x->dtype())) return nullptr;  // it would round twice
  const Ints others(reduce->axes.begin(), reduce->axes.end() - 1);
  return x.reduce(reduce->kind, {axis}, reduce->keepsAxes).reduce(reduce->kind, others, reduce->keepsAxes);
}

}  // namespace

std::optional<Regrouping> Regrouping::of(const Node& node) {
  std::optional<Alignment> alignment = node.op().alignment(typesOf(node.inputs()));
  if (!alignment || std::ranges::any_of(node.inputs(), hasScalesAlongAxis) ||
      std::ranges::any_of(node.outputs(), hasScalesAlongAxis))
    return std::nullopt;
  return Regrouping(node, std::move(*alignment));
}

Regrouping::Regrouping(const Node& node, Alignment alignment) : node_(&node), alignment_(std::move(alignment)) {
  const Shape& whole = alignment_.dropsActing ? node.input()->shape() : node.output()->shape();
  for (const Value* input : alignedInputs()) shapes_.push_back(padded(input->shape(), std::ssize(whole)));
  shapes_.push_back(whole);
}

std::span<Value* const> Regrouping::alignedInputs() const {
  return std::span(node_->inputs()).first(std::min(alignment_.alignedOperands, node_->inputs().size()));
}

std::vector<Ints> Regrouping::singleAxes() const {
  std::vector<Ints> groups;
  for (int64_t axis = 0; axis < rank(); ++axis) groups.push_back({axis});
  return groups;
}

bool Regrouping::isUnit(int64_t axis) const { return !contains(acting(), axis) && shapes_.back()[axis] == 1; }

bool Regrouping::canMerge(int64_t a, int64_t b) const {
  const bool acts = contains(acting(), a);
  if (acts != contains(acting(), b) || (acts && !actsOnAxesTogether(node_->op()))) return false;
  // A reduction's operand is whole by definition. Any other may be so, or be repeated along both axes.
  if (node_->is<Reduce>()) return true;
  const Shape& whole = shapes_.back();
  return std::ranges::all_of(shapes_, [&](const Shape& shape) {
    return (shape[a] == whole[a] && shape[b] == whole[b]) || (shape[a] == 1 && shape[b] == 1) ||
           (!acts && node_->op().kind().moves > 0);
  });
}

Values Regrouping::regrouped(Builder& b, const std::vector<Ints>& groups) const {
  Values inputs = node_->inputs();
  for (size_t slot = 0; slot < alignedInputs().size(); ++slot)
    inputs[slot] = Expr(b, inputs[slot]).reshape(groupedShape(shapes_[slot], groups));
  Values results = b.addAll(node_->op().regrouped(groups), inputs);
  for (size_t i = 0; i < results.size(); ++i) results[i] = Expr(b, results[i]).reshape(node_->output(i)->shape());
  return results;
}

Values Regrouping::reordered(Builder& b, const Ints& permutation) const {
  Values inputs = node_->inputs();
  for (size_t slot = 0; slot < alignedInputs().size(); ++slot)
    inputs[slot] = Expr(b, inputs[slot]).reshape(shapes_[slot]).transpose(permutation);
  Values results = b.addAll(node_->op().reordered(permutation), inputs);
  // Callers keep the other axes in order, so results that lack the acting ones are as they were.
  if (alignment_.dropsActing) return results;
  for (Value*& result : results) result = Expr(b, result).transpose(inverse(permutation));
  return results;
}

Shape groupedShape(const Shape& shape, const std::vector<Ints>& groups) {
  Shape grouped;
  for (const Ints& group : groups) grouped.push_back(elementCount(permuted(shape, group)));
  return grouped;
}

Values oneAxisFirst(Builder& b, const Node& node) {
  const std::optional<Regrouping> axes = Regrouping::of(node);
  if (!axes || axes->acting().size() < 2) return {};
  Value* result = inTwoSteps(Expr(b, node.input()), node, axes->acting().back());
  return result ? Values{result} : Values();
}

}  // namespace ferry
