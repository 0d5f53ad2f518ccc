// torch.cond and while_loop. Their graphs are closed: weights and sizes are among the operands.
#include "formats/pytorch/ops/table.h"

namespace ferry::pytorch {
namespace {

Values callGraph(const Reading& n, size_t index, Builder& b, const Values& arguments) {
  if (index >= n.call.subgraphs.size()) invalid("it lacks a graph");
  Values results = n.translation.call(b, *n.call.subgraphs[index], arguments);
  for (Value*& result : results) result = Expr(b, result).cast(widened(result->dtype()));
  return results;
}

Expr asCondition(const Expr& x) { return x.cast(DType::Bool).reshape({}); }

// (predicate, graph, graph, operands)
Values cond(const Reading& n) {
  n.attributes.excuse("#2 #3");
  const Values operands = n.list(3);
  return n.b.conditional(
      asCondition(n[0]), [&](Builder& b) { return callGraph(n, 0, b, operands); },
      [&](Builder& b) { return callGraph(n, 1, b, operands); });
}

// (graph, graph, variables, other operands)
Values whileLoop(const Reading& n) {
  n.attributes.excuse("#1 #2");
  const Values others = n.list(3);
  const auto condition = [&](Builder& b, const Values& variables) -> Value* {
    const Values results = callGraph(n, 0, b, joined(variables, others));
    return asCondition({b, results.empty() ? nullptr : results[0]});
  };
  const auto body = [&](Builder& b, const Values& variables) { return callGraph(n, 1, b, joined(variables, others)); };
  return n.b.loop(n.list(2), condition, body);
}

}  // namespace

Rows controlFlowRows() {
  static const Row rows[] = {{"higher_order.cond", cond}, {"higher_order.while_loop", whileLoop}};
  return rows;
}

}  // namespace ferry::pytorch
