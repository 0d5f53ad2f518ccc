// Four-bit weights. The scales and the integers are both computed while the output streams, and never held whole.
#include <algorithm>

#include "base/error.h"
#include "ops/blockwise.h"
#include "ops/formulas/expr.h"
#include "ops/linear.h"
#include "passes/quantize/quantize.h"
#include "passes/quantize/weights.h"
#include "rewrite/staging.h"

namespace ferry {
namespace {

// The smallest that XNNPACK takes.
constexpr int64_t blockSize = 32;

bool fitsBlocks(const Node& node) {
  const Value* weights = node.is<Dense>() ? node.input(1) : nullptr;
  if (!weights || !isCompressible(weights) || weights->uses().size() > 1 || weights->dim(1).value() % blockSize != 0)
    return false;
  return std::ranges::max(rowMagnitudes(*weights->constant())) <= highestOf(DType::Float16);
}

Value* inBlocks(Builder& b, const Node& dense) {
  constexpr double smallestScale = 0x1p-24;
  const Shape& shape = dense.input(1)->shape();
  const Expr blocks = Expr(b, dense.input(1)).reshape({-1, blockSize});
  const Expr exact = (blocks.reduce(Reduce::Max, {1}) / 7).binary(Binary::Max, blocks.reduce(Reduce::Min, {1}) / -8);
  // Files hold float16, and XNNPACK narrows that to bfloat16.
  const Expr scales = exact.clip({.min = smallestScale}).cast(DType::BFloat16).cast(DType::Float16);
  const Expr steps = (blocks / scales.cast(DType::Float32)).unary(Unary::Round).clip({-8, 7}).cast(DType::Int8);
  Values operands{steps.reshape(shape), scales.reshape({shape[0], -1})};
  operands[0]->name = dense.input(1)->name;
  if (dense.inputs().size() > 2) operands.push_back(dense.input(2));
  return Expr(b, dense.input()).apply(BlockDense(), operands);
}

}  // namespace

int64_t compressInBlocks(Graph& graph, const Target& target, const NodeFilter& staysFloat) {
  int64_t count = 0;
  for (Graph* each : withSubgraphs(graph))
    for (Node* node : each->nodes()) {
      if (!fitsBlocks(*node) || staysFloat(*node)) continue;
      Staging staging(*node);
      const Expr product(staging.builder(), inBlocks(staging.builder(), *node));
      if (const Verdict refusal = target.verdictOn(*product->producer()))
        unsupported("the weights cannot be stored as int4: ", refusal->reason);
      staging.commit({product.clip(node->as<Dense>()->activation)}, "compress-in-blocks");
      ++count;
    }
  return count;
}

}  // namespace ferry
