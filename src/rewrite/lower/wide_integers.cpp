// Exact forms of int64 ops, for runtimes that add and multiply int64 but lack the rest.
#include "rewrite/lower/wide_integers.h"

#include "ops/formulas/halves.h"
#include "ops/formulas/long_division.h"
#include "rewrite/lowering.h"

namespace ferry {
namespace {

Values longDivision(Builder& b, const Node& node, const Refusal& /*refusal*/, ValueRanges& ranges) {
  // Where only FloorDiv is missing, its own formula is shorter.
  return node.op() == Binary{Binary::Div} ? divideByEstimates(b, node, ranges) : Values();
}

Values onHalves(Builder& b, const Node& node, ValueRanges& ranges) {
  if (node.output()->element() != DType::Int64) return {};
  const auto halvesOf = [&](Value* value) {
    const Expr x(b, value);
    return ranges.fitsInt32(x) ? Halves{x.cast(DType::Int32)} : splitInHalves(x);
  };
  Values results;
  for (const Halves& result : computeInHalves(b, node, halvesOf)) results.push_back(joined(result));
  return results;
}

Values bitwiseInHalves(Builder& b, const Node& node, const Refusal& /*refusal*/, ValueRanges& ranges) {
  const bool isBitwise = node.as<Binary>()->isAnyOf({Binary::BitAnd, Binary::BitOr, Binary::BitXor});
  return isBitwise ? onHalves(b, node, ranges) : Values();
}

// Splitting needs sums and products, so they have no such form here.
Values restInHalves(Builder& b, const Node& node, const Refusal& refusal, ValueRanges& ranges) {
  return refusal.limit == Limit::ElementType && !node.is<Binary>() ? onHalves(b, node, ranges) : Values();
}

}  // namespace

Values divideByEstimates(Builder& b, const Node& node, ValueRanges& ranges) {
  const bool floors = node.op() == Binary{Binary::FloorDiv};
  if ((!floors && node.op() != Binary{Binary::Div}) || node.output()->element() != DType::Int64) return {};
  return {longQuotient({b, node.input(0)}, {b, node.input(1)}, floors, ranges.unwrapped(node).magnitude())};
}

std::vector<Lowering> wideIntegersLowerings() {
  return {{"bitwise-in-halves", &kindOf<Binary>, Limit::Any, bitwiseInHalves},
          {"long-division", &kindOf<Binary>, Limit::Any, longDivision},
          {"compute-in-halves", nullptr, Limit::Any, restInHalves}};
}

}  // namespace ferry
