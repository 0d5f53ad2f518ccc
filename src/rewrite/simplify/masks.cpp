// PyTorch exports attention with a test for the NaN that a query without keys gives, in every layer and on every head.
// The mask shows those queries, once for all layers:
//
//   p = Softmax(scores + mask)           open = ReduceMax(mask) > lowest
//   y = Select(IsNan(p), 0, p)     =>    y = Softmax(scores + Max(mask, Select(open, -inf, 0))) * open
#include <algorithm>
#include <limits>

#include "ops/formulas/attention.h"
#include "ops/linear.h"
#include "ops/normalization.h"
#include "rewrite/analysis/values.h"
#include "rewrite/rule.h"

namespace ferry {
namespace {

bool onlyMasks(const Value* value) {
  if (!value->constant()) return false;
  const auto keepsOrDrops = [](double element) { return element == 0 || element == -Clamp::unbounded; };
  if (const std::optional<double> uniform = value->constant()->uniformValue()) return keepsOrDrops(*uniform);
  return std::ranges::all_of(value->constant()->reals(), keepsOrDrops);
}

bool isMask(const Value* value) {
  const Node* node = value->producer();
  return onlyMasks(value) || (node && node->is<Select>() && onlyMasks(node->input(1)) && onlyMasks(node->input(2)));
}

// Perhaps scaled or reshaped. Its elements are taken to be finite.
bool isProduct(const Value* value) {
  const Node* node = value->producer();
  if (!node) return false;
  const bool scales = isMadeBy(value, Binary{Binary::Mul}) || isMadeBy(value, Binary{Binary::Div});
  if (node->is<Reshape>() || (scales && node->input(1)->constant())) return isProduct(node->input());
  return node->is<MatMul>();
}

Rule testMaskNotSoftmax() {
  const Capture scores, mask, weights;
  const Pattern softmax = as(weights, op<Softmax>(scores + mask));
  return {"test-mask-not-softmax", op<Select>(unary(Unary::IsNan, softmax), 0.0, weights),
          [=](const Match& m, Builder& b) -> Rewritten {
            const Softmax& op = *m.node(weights).as<Softmax>();
            if (op.log || op.axis != m[weights]->rank() - 1 || m[mask]->dtype() != DType::Float32) return {};
            if (!isProduct(m[scores]) || !isMask(m[mask])) return {};
            const Expr bias(b, m[mask]);
            const std::optional<Expr> isOpen = openRows(bias, std::numeric_limits<float>::lowest());
            if (!isOpen) return m[weights];
            return (Expr(b, m[scores]) + withRowsOpened(bias, *isOpen)).apply(op) * isOpen->cast(bias->dtype());
          }};
}

}  // namespace

std::vector<Simplification> masksSimplifications() { return {testMaskNotSoftmax()}; }

}  // namespace ferry
