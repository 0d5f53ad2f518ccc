#include "rewrite/analysis/run_time_sizes.h"

#include <algorithm>

#include "ir/symbols.h"
#include "ops/convolution.h"
#include "ops/pooling.h"
#include "ops/shaping.h"

namespace ferry {
namespace {

// Only the axes of the model's inputs have names.
bool isPositive(const Dim& size) {
  if (size.lowerBound() > 0) return true;
  const auto atLeastOne = [](const Dim& symbol) { return symbol.name().empty() ? symbol : symbol + 1; };
  return size.substituted(atLeastOne).lowerBound() > 0;
}

bool dependsOnAny(const Type& type, const Shape& symbols) {
  return std::ranges::find_first_of(symbols, symbolsOf({type})) != symbols.end();
}

// A model is only valid for sizes at which each convolution and pool has a window.
bool countsWindows(const Value* value, const Shape& symbols) {
  while (const Node* node = value->producer()) {
    if (node->is<Conv>() || node->is<ConvTranspose>() || node->is<Pool>())
      return !dependsOnAny(value->type().withShape({value->dim(0)}), symbols);
    const auto source =
        std::ranges::find_if(node->inputs(), [&](const Value* input) { return dependsOnAny(input->type(), symbols); });
    if (source == node->inputs().end()) break;
    value = *source;
  }
  return false;
}

// One dynamic size of a reshape is written as -1.
bool takesComputedSizes(const Node& node) {
  if (const auto* reshape = node.as<Reshape>())
    return std::ranges::count_if(reshape->shape, std::not_fn(&Dim::isStatic)) > 1;
  return !node.op().symbols().empty();
}

}  // namespace

bool mayBeEmpty(const Value* value, int64_t axis) {
  const Dim& size = value->dim(axis);
  if (size.isStatic() || isPositive(size)) return size == 0;
  Shape symbols;
  size.collectSymbols(symbols);
  return !countsWindows(value, symbols);
}

bool mayBeEmpty(const Value* value) {
  return value->type().isRanked() &&
         std::ranges::any_of(sequence(0, value->rank()), [&](int64_t axis) { return mayBeEmpty(value, axis); });
}

bool isSizedWhileRunning(const Value* value) {
  if (value->graph().isNested) return true;
  std::vector<bool> isSeen(value->graph().nodeCount());
  for (std::vector<const Node*> pending{value->producer()}; !pending.empty();) {
    const Node* node = pending.back();
    pending.pop_back();
    if (!node || isSeen[node->id()]) continue;
    isSeen[node->id()] = true;
    if (!node->subgraphs.empty() || takesComputedSizes(*node)) return true;
    for (const Value* input : node->inputs()) pending.push_back(input->producer());
  }
  return false;
}

}  // namespace ferry
