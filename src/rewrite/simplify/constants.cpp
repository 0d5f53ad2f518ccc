// Folds what Builder could not when the node was added: its operands have become known since, or it has no kernel.
#include <algorithm>

#include "eval/interpreter.h"
#include "ir/core_ops.h"
#include "ir/folding.h"
#include "rewrite/rule.h"

namespace ferry {
namespace {

constexpr int64_t mostFoldedIterations = 10'000;

bool isKnown(const Value* value) { return weightsOf(value) || value->producedBy<Sizes>(); }

bool isFoldable(const Op& op) {
  return !op.as<Sizes>() && !op.as<ReadSizes>() && !op.as<Dequantize>() && !op.as<Opaque>();
}

Rewritten refold(const Match& m, Builder& b) {
  const Node& node = m.root();
  if (!node.subgraphs.empty() || !std::ranges::all_of(node.inputs(), isKnown)) return {};
  const Values results = b.addAll(node.op(), node.inputs());
  return std::ranges::all_of(results, isKnown) ? results : Values();
}

Rewritten interpret(const Match& m, Builder& b) {
  const Node& node = m.root();
  if (node.op().hasKernel() || !std::ranges::all_of(node.inputs(), &Value::constant) || !node.op().symbols().empty())
    return {};
  if (node.op().kind().seesQuantization && node.subgraphs.empty()) return {};  // a compact way to store weights
  int64_t bytes = 0;
  for (const Value* input : node.inputs()) bytes += input->constant()->byteCount();
  // A size that was unknown has become a symbol elsewhere, which only this node's result can reveal.
  const Types types = typesOf(node.outputs());
  if (!std::ranges::all_of(types, &Type::isStatic) || !isWithinGrowthBudget(bytes, types)) return {};
  std::vector<Tensor> inputs;
  for (const Value* input : node.inputs()) inputs.push_back(input->constant()->load());
  Values results;
  for (const Tensor& result :
       run(node, std::move(inputs), {.mostIterations = mostFoldedIterations, .seedsRandomOps = false}))
    results.push_back(b.constant(result));
  return results;
}

}  // namespace

std::vector<Simplification> constantsSimplifications() {
  const Pattern foldable = opPattern(nullptr, {}, isFoldable);
  return {
      {.name = "fold", .pattern = foldable, .rewrite = refold, .isExact = true},
      {.name = "fold-composite", .pattern = foldable, .rewrite = interpret, .isExact = true},
  };
}

}  // namespace ferry
