// Raises attention together with the Transposes around it, which are what the whole op saves. Masked attention stays
// in parts: runtimes disagree about a query for which every key is masked. So does one that may have no keys or
// queries.
#include "ops/attention.h"

#include "ops/formulas/expr.h"
#include "ops/linear.h"
#include "ops/normalization.h"
#include "rewrite/rule.h"

namespace ferry {
namespace {

Pattern headsSwapped(const Pattern& x) { return exactly(Transpose{{0, 2, 1, 3}}, {x}); }

}  // namespace

std::vector<Fusion> attentionFusions() {
  const Capture queries, keys, values;
  const Pattern scores = exactly(MatMul{.transposeB = true}, {headsSwapped(queries), headsSwapped(keys)});
  const Pattern mixed = exactly(MatMul(), {exactly(Softmax{3}, {scores}), headsSwapped(values)});
  return {{"raise-attention", headsSwapped(mixed), [=](const Match& m, Builder& b) -> Rewritten {
             const Shape shape = m[queries]->shape();
             Values operands{m[queries], m[keys], m[values]};
             for (Value*& x : operands) {
               if (x->dim(0) != shape[0] || x->dim(2) != shape[2] || x->dim(1).lowerBound() < 1) return {};
               x = Expr(b, x).reshape({shape[0], x->dim(1), shape[2] * x->dim(3)});
             }
             return Expr(b, b.add(Attention{shape[2].value()}, operands)).reshape(m.root().output()->shape());
           }}};
}

}  // namespace ferry
