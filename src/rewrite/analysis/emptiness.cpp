#include "rewrite/analysis/emptiness.h"

#include <algorithm>

#include "ops/convolution.h"
#include "ops/pooling.h"
#include "ops/shaping.h"

namespace ferry {
namespace {

// Only the axes of the model's inputs have names.
bool isPositiveForAllInputs(const Dim& size) {
  const auto fromOne = [](const Dim& symbol) { return symbol.name().empty() ? symbol : symbol + 1; };
  return size.substituted(fromOne).lowerBound() > 0;
}

bool hasPositiveParts(const Node& user, const Dim& size) {
  const auto isPositive = [&](const Dim& part) { return !mayBeZero(user, part); };
  switch (size.form()) {
    case Dim::Form::Max: return std::ranges::any_of(size.operands(), isPositive);
    case Dim::Form::Min:
    case Dim::Form::Product:
    case Dim::Form::Broadcast: return std::ranges::all_of(size.operands(), isPositive);
    case Dim::Form::Less: return size.operands()[0] == 0 && isPositive(size.operands()[1]);
    default: return false;
  }
}

bool countsWindows(const Node& node, const Dim& size) {
  if (!node.is<Conv>() && !node.is<Pool>()) return false;
  const Shape& result = node.output()->shape();
  return std::ranges::contains(result.begin() + 1, result.end(), size);
}

// Such as the size that a -1 stands for. The operand is judged by its formulas alone, since looking back from each
// reshape in turn would take exponential time.
bool regroupsSomeElements(const Node& node, const Dim& size) {
  if (!node.is<Reshape>() || !node.input()->type().isRanked()) return false;
  const Shape& operand = node.input()->shape();
  return std::ranges::contains(node.output()->shape(), size) && !std::ranges::contains(operand, size) &&
         axesThatMayBeZero(*node.graph().first(), operand).empty();
}

bool hasSize(const Values& values, const Dim& size) {
  return std::ranges::any_of(values, [&](const Value* value) {
    return value->type().isRanked() && std::ranges::contains(value->shape(), size);
  });
}

}  // namespace

bool mayBeZero(const Node& user, const Dim& size) {
  if (size.isStatic()) return size.value() < 1;
  if (isPositiveForAllInputs(size)) return false;
  if (hasPositiveParts(user, size)) return false;
  // No tensor has a negative size, whatever the bounds of its formula say.
  const Dim oneLess = size - 1;
  for (const Node* node = user.previous(); node; node = node->previous())
    if (countsWindows(*node, size) || regroupsSomeElements(*node, size) || hasSize(node->outputs(), oneLess))
      return false;
  return !hasSize(user.graph().inputs(), oneLess);
}

Ints axesThatMayBeZero(const Node& user, const Shape& shape) {
  Ints axes = sequence(0, std::ssize(shape));
  std::erase_if(axes, [&](int64_t axis) { return !mayBeZero(user, shape[axis]); });
  return axes;
}

}  // namespace ferry
