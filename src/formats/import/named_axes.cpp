#include "formats/import/named_axes.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "ir/core_ops.h"
#include "ir/kernel.h"
#include "ops/attention.h"
#include "ops/binary.h"
#include "ops/einsum.h"
#include "ops/linear.h"

namespace ferry {
namespace {

using Substitution = std::function<Dim(const Dim& symbol)>;

Types substituted(Types types, const Substitution& valueOf) {
  for (Type& type : types) {
    if (!type.isRanked()) continue;
    Shape shape = type.shape();
    for (Dim& dim : shape) dim = dim.substituted(valueOf);
    type = type.withShape(std::move(shape));
  }
  return types;
}

Shape dimsOf(const Types& types) {
  Shape dims;
  for (const Type& type : types)
    if (type.isRanked()) dims = joined(std::move(dims), type.shape());
  return dims;
}

// The symbols that are a whole size or one term of it. Equal sizes say nothing certain of the others.
Shape termsOf(const Types& types) {
  Shape symbols;
  for (const Dim& dim : dimsOf(types))
    for (const Dim& term : dim.form() == Dim::Form::Sum ? dim.operands() : Shape{dim})
      if (term.isSymbol()) term.collectSymbols(symbols);
  return symbols;
}

bool acceptsWith(const Op& op, const Types& operands, const Dim& symbol, const Dim& value) {
  const Substitution valueOf = [&](const Dim& each) { return each == symbol ? value : each; };
  try {
    inferResults(op.substituted(valueOf), substituted(operands, valueOf));
    return true;
  } catch (const Error& error) {
    if (!error.blamesModel()) throw;
    return error.code != ErrorCode::InvalidModel;
  }
}

// Asks the op's own inference, so that no op needs a rule here.
bool needsEqual(const Op& op, const Types& operands, const Dim& a, const Dim& b) {
  return !acceptsWith(op, operands, b, a + 1) && !acceptsWith(op, operands, a, b + 1) &&
         acceptsWith(op, operands, b, a);
}

bool multipliesComputedTensors(const Node& node) {
  if (node.is<GroupedAttention>()) return true;
  return (node.is<MatMul>() || node.is<Einsum>()) && std::ranges::none_of(node.inputs(), weightsOf);
}

}  // namespace

NamedAxes::NamedAxes(const Types& inputs) {
  inputs_ = substituted(inputs, [&](const Dim& symbol) {
    const bool isRepeated = axes_.contains(symbol);
    const Dim own = isRepeated ? Dim::symbol(symbol.name()) : symbol;
    apartCount_ += isRepeated ? 1 : 0;
    axes_.emplace(own, Axis{symbol, own});
    return own;
  });
}

Dim NamedAxes::withMerges(const Dim& dim) const {
  return dim.substituted([&](const Dim& symbol) { return axes_.contains(symbol) ? axes_.at(symbol).current : symbol; });
}

Types NamedAxes::withMerges(Types types) const {
  return substituted(std::move(types), [&](const Dim& symbol) { return withMerges(symbol); });
}

Dim NamedAxes::byName(const Dim& dim) const {
  return dim.substituted([&](const Dim& symbol) { return axes_.contains(symbol) ? axes_.at(symbol).first : symbol; });
}

void NamedAxes::merge(const Dim& a, const Dim& b) {
  const auto [older, newer] = std::minmax({withMerges(a), withMerges(b)}, Dim::Before());
  if (older == newer) return;
  for (auto& [own, axis] : axes_)
    if (axis.current == newer) axis.current = older;
  --apartCount_;
}

void NamedAxes::mergeForcedBy(const Node& node) {
  if (node.inputs().size() < 2 || node.is<Binary>() || node.is<Select>() || !node.subgraphs.empty()) return;
  const Op op = node.op().substituted([&](const Dim& symbol) { return withMerges(symbol); });
  const Types operands = withMerges(typesOf(node.inputs()));
  const Shape symbols = termsOf(operands);
  for (size_t i = 0; i < symbols.size(); ++i)
    for (const Dim& earlier : std::span(symbols).first(i)) {
      const bool isCandidate = byName(earlier) == byName(symbols[i]) && withMerges(earlier) != withMerges(symbols[i]);
      if (isCandidate && needsEqual(op, operands, earlier, symbols[i])) merge(earlier, symbols[i]);
    }
}

void NamedAxes::mergeBroadcastIn(const Dim& dim) {
  for (const Dim& operand : dim.operands()) mergeBroadcastIn(operand);
  if (dim.form() != Dim::Form::Broadcast) return;
  for (const Dim& a : dim.operands())
    for (const Dim& b : dim.operands()) {
      if (a == b || byName(a) != byName(b)) continue;
      Shape symbols;
      a.collectSymbols(symbols);
      b.collectSymbols(symbols);
      for (const Dim& one : symbols)
        for (const Dim& other : symbols)
          if (byName(one) == byName(other)) merge(one, other);
    }
}

bool NamedAxes::mergeTiedAxes(const Graph& graph) {
  const size_t before = apartCount_;
  for (const Node* node = graph.first(); node && apartCount_ > 0; node = node->next()) {
    mergeForcedBy(*node);
    if (!multipliesComputedTensors(*node)) continue;
    for (const Dim& dim : dimsOf(typesOf(joined(node->inputs(), node->outputs())))) mergeBroadcastIn(withMerges(dim));
  }
  return apartCount_ < before;
}

bool NamedAxes::mergeAll() {
  for (auto& [own, axis] : axes_) axis.current = axis.first;
  return std::exchange(apartCount_, 0) > 0;
}

}  // namespace ferry
