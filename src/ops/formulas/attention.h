// The parts of a transformer's attention, in simpler ops.
#pragma once

#include "ops/formulas/expr.h"

namespace ferry {

// [batch, length, heads * size] to [batch, heads, length, size], and back.
Expr splitHeads(const Expr& x, int64_t heads);
Expr mergeHeads(const Expr& x);

void checkSharedHeads(const Dim& heads, const Dim& shared);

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
  bool transposesValues = false;  // they are [batch, heads, size, length]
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
Expr attention(const Expr& queries, const Expr& keys, const Expr& values, const AttentionOptions& options);
// The same in parts, for a node that also gives its scores.
AttentionStages attend(const Expr& queries, const Expr& keys, const Expr& values, const AttentionOptions& options);

// A cache of fixed size with `rows` written over it along `axis`, from the first element of `start` on.
Expr writtenToCache(const Expr& cache, const Expr& rows, int64_t axis, const Expr& start);

// See Rotary.
Expr rotaryEmbedding(const Expr& x, const Expr& cos, const Expr& sin, bool interleaved);

}  // namespace ferry
