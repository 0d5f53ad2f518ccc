#include <algorithm>

#include "ir/core_ops.h"
#include "ops/formulas/expr.h"
#include "passes/narrow/context.h"

namespace ferry {
namespace {

using Form = Dim::Form;

Expr asNodes(Builder& b, const Dim& dim, SizeRanges& sizes) {
  if (dim.isStatic()) return {b, b.sizes({dim}, DType::Int64, Ints())};
  if (sizes.isExactInInt32(dim)) return {b, b.add(Sizes{{dim}, {}, DType::Int64, /*isSealed=*/true}, {})};
  const auto chain = [&](Binary::Kind kind) {
    Expr result = asNodes(b, dim.operands()[0], sizes);
    for (const Dim& operand : std::span(dim.operands()).subspan(1))
      result = result.binary(kind, asNodes(b, operand, sizes));
    return result;
  };
  switch (dim.form()) {
    case Form::Sum: return chain(Binary::Add);
    case Form::Product: return chain(Binary::Mul);
    case Form::FloorDiv: return chain(Binary::FloorDiv);
    case Form::Min: return chain(Binary::Min);
    case Form::Max: return chain(Binary::Max);
    case Form::Less: return chain(Binary::Less).cast(DType::Int64);
    default: return chain(Binary::Max) * chain(Binary::Min).binary(Binary::Min, 1);  // a broadcast
  }
}

}  // namespace

void spellOutWideSizes(Graph& graph, const NarrowingContext& context) {
  SizeRanges& sizes = context.ranges.sizes();
  const auto isExact = [&](const Dim& dim) { return sizes.isExactInInt32(dim); };
  for (Node* node : graph.nodes()) {
    const auto* op = node->as<Sizes>();
    if (!op || op->element != DType::Int64 || op->isSealed || std::ranges::all_of(op->elements, isExact)) continue;
    if (context.ranges.isOnTrust() && !context.ranges.showsWidth(node->output())) continue;
    context.expand(*node, [&](Builder& b) {
      Values elements;
      for (const Dim& element : op->elements) elements.push_back(asNodes(b, element, sizes));
      return Values{stack(b, elements, 0).reshape(shapeOf(op->shape))};
    });
  }
}

}  // namespace ferry
