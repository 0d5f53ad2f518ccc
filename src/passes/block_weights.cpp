#include "passes/block_weights.h"

#include "ir/block_weights.h"
#include "ir/core_ops.h"
#include "ops/formulas/expr.h"
#include "ops/indexing.h"
#include "ops/linear.h"
#include "passes/quantize/weights.h"
#include "rewrite/analysis/layers.h"
#include "rewrite/rule.h"

namespace ferry {
namespace {

std::shared_ptr<const BlockWeights> blocksOf(const Value* value) {
  return value->constant() ? value->constant()->blocks() : nullptr;
}

Expr floatsOf(Builder& b, const Constant& numbers) { return {b, b.constant(numbers.converted(DType::Float32))}; }

// The last axis, as blocks.
Expr split(const Expr& x, const BlockWeights& blocks) {
  return x.reshape(joined(part(x->shape(), 0, x->rank() - 1), {blocks.scales.shape()[1], blocks.blockSize()}));
}

// As floats, the shifts would add a quarter to the layer's bytes. Eight bits lose about as much as a kernel does that
// rounds its inputs.
Expr productWithShifts(const Expr& sums, const BlockWeights& blocks, const Target& target) {
  Builder& b = sums.builder();
  const Expr shifts = floatsOf(b, *blocks.zeroPoints) * floatsOf(b, blocks.scales);
  if (const Constant* exact = shifts->constant(); exact && blocks.roundsInputs && paysToRoundInputs(*exact)) {
    const Expr product =
        sums.apply(Dense(), {b.constant(exact->converted(symmetricInt8(rowMagnitudes(*exact), true)))});
    if (product->producer() && !target.verdictOn(*product->producer())) return product;
  }
  return sums.apply(Dense(), {shifts});
}

// A zero point shifts a whole block, so it multiplies the sum of that block's inputs.
Rule splitOffZeroPoints(const Target& target) {
  return {"split-off-zero-points", op<Dense>(), [&](const Match& m, Builder& b) -> Rewritten {
            const auto blocks = blocksOf(m.root().input(1));
            if (!blocks || !blocks->zeroPoints || target.keepsBlocks(m.root())) return {};
            BlockWeights centred = *blocks;
            centred.zeroPoints.reset();
            Values operands = m.root().inputs();
            operands[1] = b.constant(Constant(std::move(centred)));
            const Expr product(b, b.add(Dense(), operands));
            if (!product->producer() || !target.keepsBlocks(*product->producer())) return {};
            const Expr sums = split({b, operands[0]}, *blocks).reduce(Reduce::Sum, {operands[0]->rank()}, false);
            return (product - productWithShifts(sums, *blocks, target)).clip(*activationOf(m.root().op()));
          }};
}

Rule lookUpSteps(const Target& target) {
  return {"look-up-steps", op<Gather>(), [&](const Match& m, Builder& b) -> Rewritten {
            const auto blocks = blocksOf(m.root().input());
            if (!blocks || m.root().as<Gather>()->axis != 0 || target.keepsBlocks(m.root())) return {};
            const auto rowsOf = [&](const Expr& table) { return table.apply(m.root().op(), {m.root().input(1)}); };
            const Element counted(DType::Int8, {.scales = {1}, .bits = blocks->bits == 4 ? 4 : 0});
            const auto countsIn = [&](const Constant& table, const Element& element) {
              return rowsOf(Expr(b, b.constant(table.relabelled(element))).apply(Dequantize()));
            };
            Expr steps = split(countsIn(blocks->steps, counted), *blocks);
            if (blocks->zeroPoints) steps = steps - countsIn(*blocks->zeroPoints, {DType::Int8, {{1}}}).unsqueeze({-1});
            return (steps * rowsOf(floatsOf(b, blocks->scales)).unsqueeze({-1})).reshape(m.root().output()->shape());
          }};
}

}  // namespace

void keepBlocksCompact(Graph& graph, const Target& target) {
  applyRules(graph, std::vector{splitOffZeroPoints(target), lookUpSteps(target)});
}

void widenBlocks(Graph& graph) {
  for (Graph* part : withSubgraphs(graph))
    for (const Node* node : part->nodes())
      for (Value* input : Values(node->inputs()))
        if (const auto blocks = blocksOf(input)) part->replace(input, part->addConstant(widened(*blocks)));
}

}  // namespace ferry
