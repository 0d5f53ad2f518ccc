#include "ops/formulas/attention.h"

#include "base/error.h"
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

Expr groupedProduct(const Expr& x, const Expr& shared, bool transposesShared) {
  const MatMul product{.transposeB = transposesShared};
  const Dim& heads = x->dim(1);
  const Dim& groups = shared->dim(1);
  if (heads == groups) return x.apply(product, {shared});
  if (groups == 0 || provablyDifferent(floorMod(heads, groups), 0))
    invalid("its ", heads, " query heads cannot share ", groups, " heads of keys and values");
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

  std::optional<Expr> bias;
  for (Value* mask : options.masks) bias = bias ? *bias + additive({b, mask}, scaled) : additive({b, mask}, scaled);
  const Expr masked = bias ? capped + *bias : capped;
  const std::optional<Expr> isOpen =
      bias && options.zeroesRowsUpTo ? openRows(*bias, *options.zeroesRowsUpTo) : std::nullopt;
  if (!isOpen) {
    const Expr probabilities = masked.apply(Softmax{3});
    return {groupedProduct(probabilities, values, false), scaled, capped, masked, probabilities};
  }
  // A row without keys goes through the softmax unmasked, since some runtimes stop at a row of -inf.
  const Expr probabilities = (capped + withRowsOpened(*bias, *isOpen)).apply(Softmax{3});
  const Expr oneIfOpen = isOpen->cast(scaled->dtype());
  return {groupedProduct(probabilities, values, false) * oneIfOpen, scaled, capped, masked, probabilities * oneIfOpen};
}

Expr rotaryEmbedding(const Expr& x, const Expr& cos, const Expr& sin, bool interleaved) {
  Builder& b = x.builder();
  const int64_t last = x->rank() - 1;
  const Dim pairs = cos->dim(-1);
  const Dim rest = x->dim(last) - pairs * 2;
  if (rest.upperBound() < 0) invalid("it rotates ", pairs, " pairs among ", x->dim(last), " features");
  const auto member = [&](int64_t index) {
    return interleaved ? x.slice({{last, index, pairs * 2, 2}}) : x.narrow(last, pairs * index, pairs);
  };
  const Expr first = member(0);
  const Expr second = member(1);
  Values parts{first * cos - second * sin, first * sin + second * cos};
  if (interleaved) {
    const Shape shape = joined(part(parts[0]->shape(), 0, last), {pairs * 2});
    for (Value*& half : parts) half = Expr(b, half).apply(Reshape{{elementCount(half->shape()), 1}});
    parts = {concat(b, parts, 1).apply(Reshape{shape})};
  }
  if (rest != 0) parts.push_back(x.narrow(last, pairs * 2, rest));
  return concat(b, parts, last);
}

}  // namespace ferry
