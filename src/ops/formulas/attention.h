// The parts of a transformer's attention, in simpler ops.
#pragma once

#include "ops/formulas/expr.h"

namespace ferry {

// [batch, length, heads * size] to [batch, heads, length, size], and back.
Expr splitHeads(const Expr& x, int64_t heads);
Expr mergeHeads(const Expr& x);

// x[batch, heads, rows, depth] times shared[batch, fewer heads, ...]. The rows of heads that share are stacked, which
// spares repeating `shared`.
Expr groupedProduct(const Expr& x, const Expr& shared, bool transposesShared);

// Bool [queries, keys]: true where key <= query + offset.
Expr causalMask(Builder& b, const Dim& queries, const Dim& keys, const Dim& offset = 0);

// Whether each query has a key to which `bias` adds more than `maskedUpTo`; nothing if all are known to.
std::optional<Expr> openRows(const Expr& bias, double maskedUpTo);
// The bias with zeros in the other rows, so that each row has a softmax.
Expr withRowsOpened(const Expr& bias, const Expr& isOpen);

struct AttentionOptions {
  std::optional<double> scale;  // of the products; 1 / sqrt(size) if absent
  double softcap = 0;           // if positive, scores become softcap * tanh(scores / softcap) before they are masked
  // Each broadcasts to [batch, heads, queries, keys]. A float one is added; a bool one is true for keys that take part.
  Values masks;
  // If set, a query gives zeros when the masks add no more than this to any of its scores.
  std::optional<double> zeroesRowsUpTo;
};

// All but `output` are [batch, heads, queries, keys]: the scores at each stage.
struct AttentionStages {
  Value* output;
  Value* scaled;
  Value* capped;
  Value* masked;
  Value* probabilities;
};

// The operands are [batch, heads, length, size]. Keys and values may have fewer heads, each shared by a run of queries.
AttentionStages attend(const Expr& queries, const Expr& keys, const Expr& values, const AttentionOptions& options);

// Rotates pairs among the leading elements of x's last axis: neighbours if `interleaved`, otherwise the two halves.
// `cos` and `sin` have one element for each pair along their last axis, and broadcast to x's other axes.
Expr rotaryEmbedding(const Expr& x, const Expr& cos, const Expr& sin, bool interleaved);

}  // namespace ferry
