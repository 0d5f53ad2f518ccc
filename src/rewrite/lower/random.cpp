// Noise for a runtime that has neither a generator nor state. All that differs between two runs is then the inputs, so
// the noise is a hash of those, of the node and of each element's place.
#include "ops/random.h"

#include "ops/formulas/expr.h"
#include "rewrite/lowering.h"

namespace ferry {
namespace {

// Multiplying carries each bit upwards, with int32's wrapping, and the shift carries it down again.
Expr scrambled(Expr x) {
  for (const int32_t odd : {0x2c1b'3c6d, 0x297a'2d39, 0x7feb'352d}) {
    x = x * odd;
    x = x + x.binary(Binary::FloorDiv, 1 << 15);
  }
  return x;
}

// An int32 that changes with any element and with their order. The sine spreads sums of every size over the range.
Expr digestOf(Expr x) {
  x = x.cast(DType::Float32).reshape({elementCount(x->shape())});
  const Expr weights = (iota(x.builder(), x->dim(0)).cast(DType::Float32) + 1).unary(Unary::Sin);
  return ((x * weights).reduce(Reduce::Sum, {0}, false).unary(Unary::Sin) * (1 << 30)).cast(DType::Int32);
}

Values hashInputs(Builder& b, const Node& node, const Refusal& refusal) {
  if (refusal.severity != Severity::Required) return {};
  Expr seed(b, b.scalar(static_cast<double>(node.id()), DType::Int32));
  for (Value* input : node.graph().inputs())
    if (input->type().isRanked() && !input->isQuantized()) seed = scrambled(seed + digestOf({b, input}));
  if (seed->constant()) return {};

  const Shape& shape = node.output()->shape();
  const Expr bits = scrambled(scrambled(iota(b, elementCount(shape))) + seed);
  // The top 24 bits, which float32 holds exactly.
  return {(bits.binary(Binary::FloorDiv, 1 << 8).cast(DType::Float32) * 0x1p-24 + 0.5).reshape(shape)};
}

}  // namespace

std::vector<Lowering> randomLowerings() { return {{"hash-inputs", &kindOf<RandomUniform>, Limit::Op, hashInputs}}; }

}  // namespace ferry
