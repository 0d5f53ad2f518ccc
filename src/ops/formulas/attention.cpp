#include "ops/formulas/attention.h"

#include <cmath>

#include "base/error.h"
#include "ops/attention.h"
#include "ops/checks/layers.h"
#include "ops/linear.h"
#include "ops/normalization.h"

namespace ferry {
namespace {

constexpr double infinity = Clamp::unbounded;

Expr additive(const Expr& mask, const Expr& scores) {
  return mask->dtype() == DType::Bool ? mask.select(scores.like(0), scores.like(-infinity))
                                      : mask.cast(scores->dtype());
}

std::optional<Expr> biasOf(const Values& masks, const Expr& scores) {
  std::optional<Expr> bias;
  for (Value* mask : masks) {
    const Expr term = additive({scores.builder(), mask}, scores);
    bias = bias ? *bias + term : term;
  }
  return bias;
}

}  // namespace

std::optional<Expr> openRows(const Expr& bias, double maskedUpTo) {
  const Expr rows = bias.broadcast({1});
  const Expr isOpen = rows.reduce(Reduce::Max, {rows->rank() - 1}).binary(Binary::Greater, maskedUpTo);
  if (isOpen->constant() && isOpen->constant()->uniformValue() == 1) return std::nullopt;
  return isOpen;
}

Expr withRowsOpened(const Expr& bias, const Expr& isOpen) {
  return bias.binary(Binary::Max, isOpen.select(bias.like(-infinity), bias.like(0)));
}

Expr splitHeads(const Expr& x, int64_t heads) {
  checkRank("input", x->type(), 3);
  if (heads < 1 || provablyDifferent(floorMod(x->dim(2), heads), 0))
    invalid("its ", x->dim(2), " features do not form ", heads, " heads");
  return x.apply(Reshape{{x->dim(0), x->dim(1), heads, floorDiv(x->dim(2), heads)}}).transpose({0, 2, 1, 3});
}

Expr mergeHeads(const Expr& x) {
  return x.transpose({0, 2, 1, 3}).apply(Reshape{{x->dim(0), x->dim(2), x->dim(1) * x->dim(3)}});
}

void checkSharedHeads(const Dim& heads, const Dim& shared) {
  if (heads != shared && (shared == 0 || provablyDifferent(floorMod(heads, shared), 0)))
    invalid("its ", heads, " query heads cannot share ", shared, " heads of keys and values");
}

Expr groupedProduct(const Expr& x, const Expr& shared, bool transposesShared) {
  const MatMul product{.transposeB = transposesShared};
  const Dim& heads = x->dim(1);
  const Dim& groups = shared->dim(1);
  if (heads == groups) return x.apply(product, {shared});
  checkSharedHeads(heads, groups);
  const Expr stacked = x.apply(Reshape{{x->dim(0), groups, floorDiv(heads, groups) * x->dim(2), x->dim(3)}});
  const Expr products = stacked.apply(product, {shared});
  return products.apply(Reshape{{products->dim(0), heads, x->dim(2), products->dim(3)}});
}

Expr causalMask(Builder& b, const Dim& queries, const Dim& keys, const Dim& offset) {
  const Expr last = iota(b, queries) + sizeScalar(b, offset, DType::Int32);
  return iota(b, keys).unsqueeze({0}).binary(Binary::LessEqual, last.unsqueeze({1}));
}

AttentionStages attend(const Expr& queries, const Expr& keys, const Expr& values, const AttentionOptions& options) {
  Builder& b = queries.builder();
  checkRank("queries", queries->type(), 4);
  checkRank("keys", keys->type(), 4);
  checkRank("values", values->type(), 4);
  const Expr scale = options.scale ? queries.like(*options.scale)
                                   : sizeScalar(b, queries->dim(3), queries->dtype()).unary(Unary::Rsqrt);
  const Expr scaled = groupedProduct(queries * scale, keys, true);
  const Expr capped = options.softcap > 0 ? (scaled / options.softcap).unary(Unary::Tanh) * options.softcap : scaled;

  const std::optional<Expr> bias = biasOf(options.masks, scaled);
  const Expr masked = bias ? capped + *bias : capped;
  const std::optional<Expr> isOpen =
      bias && options.zeroesRowsUpTo ? openRows(*bias, *options.zeroesRowsUpTo) : std::nullopt;
  if (!isOpen) {
    const Expr probabilities = masked.apply(Softmax{3});
    return {groupedProduct(probabilities, values, options.transposesValues), scaled, capped, masked, probabilities};
  }
  // A row without keys goes through the softmax unmasked, since some runtimes stop at a row of -inf.
  const Expr probabilities = (capped + withRowsOpened(*bias, *isOpen)).apply(Softmax{3});
  const Expr oneIfOpen = isOpen->cast(scaled->dtype());
  return {groupedProduct(probabilities, values, options.transposesValues) * oneIfOpen, scaled, capped, masked,
          probabilities * oneIfOpen};
}

Expr attention(const Expr& queries, const Expr& keys, const Expr& values, const AttentionOptions& options) {
  checkRank("queries", queries->type(), 4);
  const Dim& size = queries->dim(3);
  if (!options.scale && !size.isStatic()) return {queries.builder(), attend(queries, keys, values, options).output};
  const GroupedAttention op{.scale = options.scale ? *options.scale : 1 / std::sqrt(size.value()),
                            .softcap = options.softcap,
                            .transposesValues = options.transposesValues};
  const std::optional<Expr> bias = biasOf(options.masks, queries);
  if (!bias) return queries.apply(op, {keys, values});
  const std::optional<Expr> isOpen = options.zeroesRowsUpTo ? openRows(*bias, *options.zeroesRowsUpTo) : std::nullopt;
  if (!isOpen) return queries.apply(op, {keys, values, *bias});
  return queries.apply(op, {keys, values, withRowsOpened(*bias, *isOpen)}) * isOpen->cast(queries->dtype());
}

Expr writtenToCache(const Expr& cache, const Expr& rows, int64_t axis, const Expr& start) {
  Shape begin(cache->rank());
  begin[axis] = cache.builder().readSizes(start).at(0);
  return cache.apply(UpdateSlice{begin}, {rows});
}

Expr rotaryEmbedding(const Expr& x, const Expr& cos, const Expr& sin, bool interleaved) {
  return x.apply(Rotary{interleaved}, {cos, sin});
}

}  // namespace ferry
