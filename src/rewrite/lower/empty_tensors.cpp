// Takes tensors without elements out of the ops that tolerate them. Builder has already folded an op whose results are
// all empty, and Reduce and Split see to theirs when they decompose.
#include <algorithm>

#include "ops/formulas/expr.h"
#include "ops/indexing.h"
#include "rewrite/lowering.h"

namespace ferry {
namespace {

bool isEmpty(const Value* value) { return std::ranges::count(value->shape(), Dim(0)) > 0; }

Value* withoutEmptyOperands(Builder& b, const Node& node) {
  if (const auto* join = node.as<Concat>()) return concat(b, node.inputs(), join->axis);
  if (node.is<Pad>() && node.inputs().size() == 2 && isEmpty(node.input()))
    return Expr(b, node.input(1)).broadcast(node.output()->shape());
  const bool updates = node.is<ScatterNd>() || node.is<ScatterElements>() || node.is<UpdateSlice>();
  return updates && isEmpty(node.input(1)) ? node.input() : nullptr;
}

Values skipEmptyOperands(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  Value* result = withoutEmptyOperands(b, node);
  return result && result->element() == node.output()->element() ? Values{result} : Values();
}

}  // namespace

std::vector<Lowering> emptyTensorsLowerings() {
  return {{"skip-empty-operands", nullptr, Limit::EmptyTensor, skipEmptyOperands, true}};
}

}  // namespace ferry
