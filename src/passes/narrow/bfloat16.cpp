// bfloat16 in float32, for a runtime that cannot even cast to it. Numbers are rounded to bfloat16 where the model casts
// them back, and where the rounding would show; between other ops they keep their extra digits.
#include <algorithm>

#include "ir/core_ops.h"
#include "ops/conversion.h"
#include "ops/formulas/short_floats.h"
#include "passes/narrow/context.h"
#include "rewrite/ranges/narrowing.h"

namespace ferry {
namespace {

using enum DType;

bool isBFloat16(const Value* value) { return value->element() == BFloat16; }

Values widened(Builder& b, Values values, bool keepsRounding = false) {
  for (Value*& value : values) {
    if (!isBFloat16(value)) continue;
    const bool isCast = value->producedBy<Cast>() != nullptr;
    const Expr wide = Expr(b, isCast ? value->producer()->input() : value).cast(Float32);
    value = isCast && keepsRounding ? roundedToBFloat16(wide) : wide;
  }
  return values;
}

Values withTypesOf(Builder& b, Values values, const Values& models) {
  for (size_t i = 0; i < values.size(); ++i)
    if (isBFloat16(models[i])) values[i] = Expr(b, values[i]).cast(BFloat16);
  return values;
}

// The subgraphs get Casts at their ends, and are visited in their turn.
Values withWideSubgraphs(Builder& b, const Node& node) {
  const Values operands = widened(b, node.inputs());
  const auto firstCapture = operands.begin() + (node.is<While>() ? std::ssize(node.outputs()) : 1);
  const auto run = [&](size_t index, Builder& inner, const Values& variables) {
    const Graph& subgraph = *node.subgraphs[index];
    const Values arguments = withTypesOf(inner, joined(variables, {firstCapture, operands.end()}), subgraph.inputs());
    return widened(inner, inner.inlined(subgraph, arguments));
  };
  if (node.is<If>())
    return b.conditional(
        operands[0], [&](Builder& inner) { return run(0, inner, {}); },
        [&](Builder& inner) { return run(1, inner, {}); });
  return b.loop(
      {operands.begin(), firstCapture}, [&](Builder& inner, const Values& now) { return run(0, inner, now)[0]; },
      [&](Builder& inner, const Values& now) { return run(1, inner, now); });
}

Values inFloat32(Builder& b, const Node& node) {
  const Values results = node.subgraphs.empty() ? b.addAll(node.op(), widened(b, node.inputs(), showsRounding(node)))
                                                : withWideSubgraphs(b, node);
  return withTypesOf(b, results, node.outputs());
}

}  // namespace

void widenBFloat16(Graph& graph, const NarrowingContext& context) {
  for (Node* node : graph.nodes()) {
    const Values operands = node->subgraphs.empty() ? node->inputs() : joined(node->inputs(), node->outputs());
    if (std::ranges::any_of(operands, isBFloat16))
      context.expand(*node, [&](Builder& b) { return inFloat32(b, *node); });
  }
  for (const Node* node : graph.nodes())
    if (node->is<Cast>() && isBFloat16(node->output())) moveAnchors(node->output(), node->inputs());
}

}  // namespace ferry
