// For runtimes that lack loops, or that mishandle tensors without rows in them, such as lists that start empty.
#include <algorithm>

#include "base/error.h"
#include "ir/core_ops.h"
#include "ops/formulas/scan.h"
#include "rewrite/analysis/emptiness.h"
#include "rewrite/analysis/loops.h"
#include "rewrite/lowering.h"

namespace ferry {
namespace {

Expr withSpareRows(const Expr& x) {
  const Shape spare = joined({spareRows}, part(x->shape(), 1, x->rank()));
  return concat(x.builder(), {filled(x.builder(), spare, 0, x->element()), x}, 0);
}

Expr withoutSpareRows(const Expr& x) { return x.narrow(0, spareRows, x->dim(0) - spareRows); }

bool usesSize(const Graph& graph, const Dim& size) {
  return std::ranges::any_of(graph.nodes(),
                             [&](const Node* node) { return std::ranges::count(node->op().symbols(), size) > 0; });
}

// Then the body does the same whatever rows are in front.
bool isOnlyAppendedTo(const Node& loop, size_t index) {
  const Graph& condition = *loop.subgraphs[0];
  const Graph& body = *loop.subgraphs[1];
  const Value* before = body.inputs()[index];
  const Value* after = body.outputs()[index];
  const auto* join = after->producedBy<Concat>();
  return join && join->axis == 0 && after->producer()->input() == before && before->uses().size() == 1 &&
         after->uses().size() == 1 && condition.inputs()[index]->uses().empty() &&
         !usesSize(condition, before->dim(0)) && !usesSize(body, before->dim(0));
}

Values addSpareRows(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  const Ints padded = shortVariables(node);
  if (padded.empty()) return {};
  Ints unpadded = padded;  // those that the subgraphs must see as they were
  std::erase_if(unpadded, [&](int64_t index) { return isOnlyAppendedTo(node, static_cast<size_t>(index)); });
  const auto changed = [](Builder& builder, Values values, const Ints& indices, Expr (*change)(const Expr&)) {
    for (const int64_t index : indices) values[index] = change({builder, values[index]});
    return values;
  };
  const auto firstCapture = node.inputs().begin() + std::ssize(node.outputs());
  const auto run = [&](size_t subgraph, Builder& inner, const Values& now) {
    Values arguments = changed(inner, now, unpadded, withoutSpareRows);
    arguments.insert(arguments.end(), firstCapture, node.inputs().end());
    return inner.inlined(*node.subgraphs[subgraph], arguments);
  };
  const Values last = b.loop(
      changed(b, {node.inputs().begin(), firstCapture}, padded, withSpareRows),
      [&](Builder& inner, const Values& now) { return run(0, inner, now)[0]; },
      [&](Builder& inner, const Values& now) { return changed(inner, run(1, inner, now), unpadded, withSpareRows); });
  return changed(b, last, padded, withoutSpareRows);
}

// A runtime may check the shapes of a loop's body even if the loop makes no pass, and the list to write to is empty.
Values fitUpdate(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  const Expr update(b, node.input(1));
  const Dim rows = min(update->dim(0), node.input()->dim(0));
  if (rows == update->dim(0)) return {};
  return {b.add(node.op(), {node.input(), update.narrow(0, 0, rows)})};
}

// while (condition) body  ->  if (condition) do body while (condition)
Values testBeforeEntering(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  const auto firstCapture = node.inputs().begin() + std::ssize(node.outputs());
  Values initial(node.inputs().begin(), firstCapture);
  const auto run = [&](size_t subgraph, Builder& inner, const Values& now) {
    return inner.inlined(*node.subgraphs[subgraph], joined(now, {firstCapture, node.inputs().end()}));
  };
  const auto condition = [&](Builder& inner, const Values& now) { return run(0, inner, now)[0]; };
  const auto body = [&](Builder& inner, const Values& now) { return run(1, inner, now); };
  const auto loop = [&](Builder& inner) { return addDoWhile(inner, initial, condition, body); };
  Value* enters = condition(b, initial);
  if (const std::optional<Shape> known = knownSizes(enters); known && !mayBeZero(node, known->front())) return loop(b);
  return b.conditional(enters, loop, [&](Builder& /*inner*/) { return initial; });
}

// A size that only the loop's result reveals must not vanish while later nodes speak of it.
bool canStandFor(const Value* result, const Value* unrolled) {
  const auto namesSizes = [](const Use& use) { return use.node && !use.node->op().symbols().empty(); };
  return result->type() == unrolled->type() || std::ranges::none_of(result->uses(), namesSizes);
}

// Only where the condition folds to a constant at every pass.
Values unroll(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  constexpr int mostPasses = 1024;
  constexpr size_t mostNodes = 50'000;
  const size_t firstNode = b.graph().nodeCount();
  Values arguments = node.inputs();
  for (int pass = 0; pass <= mostPasses && b.graph().nodeCount() - firstNode < mostNodes; ++pass) {
    const Constant* proceeds = b.inlined(*node.subgraphs[0], arguments)[0]->constant();
    if (!proceeds) return {};
    if (proceeds->ints()[0] == 0) {
      arguments.resize(node.outputs().size());
      return std::ranges::equal(node.outputs(), arguments, canStandFor) ? arguments : Values();
    }
    std::ranges::copy(b.inlined(*node.subgraphs[1], arguments), arguments.begin());
  }
  unsupported("unrolling stops at its cap of ", mostPasses, " passes or ", mostNodes, " nodes");
}

}  // namespace

std::vector<Lowering> loopsLowerings() {
  return {{"add-spare-rows", &kindOf<While>, Limit::EmptyTensor, addSpareRows, true},
          {"fit-update", &kindOf<UpdateSlice>, Limit::EmptyTensor, fitUpdate, true},
          {"test-before-entering", &kindOf<While>, Limit::Attribute, testBeforeEntering, true},
          {"unroll", &kindOf<While>, Limit::Any, unroll, true}};
}

}  // namespace ferry
