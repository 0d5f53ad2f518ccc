#include "rewrite/analysis/emptiness.h"

#include <algorithm>

#include "base/error.h"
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

// With every symbol at `probe`. Nothing if the model takes no such sizes, as when they do not broadcast.
std::optional<int64_t> valueAt(const Dim& size, int64_t probe) {
  try {
    return size.substituted([&](const Dim& /*symbol*/) { return Dim(probe); }).value();
  } catch (const Error&) {
    return std::nullopt;
  }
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

bool mayCutOrRepeatNothing(const Node& user, const Value& part, int64_t axis) {
  const Node* maker = part.producer();
  if (!maker || part.dim(axis).isStatic() || part.isQuantized()) return false;
  const auto* slice = maker->as<Slice>();
  const bool repeats = maker->is<Broadcast>() && padded(maker->input()->shape(), part.rank())[axis] == 1;
  return (repeats || (slice && slice->steps[axis] == 1)) && mayBeZero(user, part.dim(axis));
}

bool vanishesNowAndThen(const Dim& size) {
  if (isPositiveForAllInputs(size)) return false;
  constexpr int64_t multipleOfUsualStrides = 1024 * 9 * 25 * 7;
  bool wasPositive = false;
  bool hasVanished = false;
  for (const int64_t probe :
       joined(sequence(1, 66), sequence(multipleOfUsualStrides - 1, multipleOfUsualStrides + 2))) {
    const std::optional<int64_t> value = valueAt(size, probe);
    if (!value) continue;
    const bool isPositive = *value > 0;
    if (isPositive && hasVanished) return true;
    hasVanished = wasPositive && !isPositive;
    wasPositive |= isPositive;
  }
  return false;
}

}  // namespace ferry
