#include "rewrite/ranges/size_ranges.h"

#include <algorithm>

namespace ferry {
namespace {

using Form = Dim::Form;

Range combined(Form form, const Range& a, const Range& b) {
  switch (form) {
    case Form::Sum: return a + b;
    case Form::Product: return a * b;
    case Form::FloorDiv: return b.low < 0 ? Range::around(a.magnitude()) : roundedOutwards(a / max(b, {1, 1}));
    case Form::Min: return min(a, b);
    case Form::Max: return max(a, b);
    case Form::Less: return {a.high < b.low ? 1.0 : 0.0, a.low < b.high ? 1.0 : 0.0};
    default: return hull(a, b);
  }
}

bool isPolynomial(const Dim& dim) { return dim.form() == Form::Sum || dim.form() == Form::Product; }

}  // namespace

Range SizeRanges::of(const Dim& dim) {
  // Adding zero rounds a large number outwards.
  const Range declared =
      Range{static_cast<double>(dim.lowerBound()), static_cast<double>(dim.upperBound())} + Range{0, 0};
  if (dim.isStatic()) return declared;
  if (dim.isSymbol()) {
    if (const auto known = symbols_.find(dim); known != symbols_.end()) return clamped(known->second, declared);
    return declared.low < 0 ? declared : Range{0, largestCount};
  }
  Range range = of(dim.operands()[0]);
  for (const Dim& operand : std::span(dim.operands()).subspan(1)) range = combined(dim.form(), range, of(operand));
  const bool isCount = range.low >= 0 && range.high > largestCount && isPolynomial(dim) && dividesElementCount(dim);
  return isCount ? clamped(range, {0, largestCount}) : range;
}

Range SizeRanges::ofCount(const Dim& count) {
  const Range range = SizeRanges().of(count);
  return count.isStatic() ? range : clamped(range, {0, largestCount});
}

bool SizeRanges::isExactInInt32(const Dim& dim) { return of(dim).fits(DType::Int32) && hasExactLowBits(dim); }

// Sums and products may wrap on the way. The other steps need whole operands.
bool SizeRanges::hasExactLowBits(const Dim& dim) {
  if (dim.isStatic()) return of(dim).fits(DType::Int32);
  return std::ranges::all_of(dim.operands(), [&](const Dim& operand) {
    return isPolynomial(dim) ? hasExactLowBits(operand) : isExactInInt32(operand);
  });
}

bool SizeRanges::dividesElementCount(const Dim& dim) {
  if (!graph_) return false;
  if (!elementCounts_) {
    Values values = graph_->inputs();
    for (const Node* node : graph_->nodes())
      values.insert(values.end(), node->outputs().begin(), node->outputs().end());
    elementCounts_.emplace();
    for (const Value* value : values)
      if (value->type().isRanked() && !value->type().isStatic()) elementCounts_->insert(elementCount(value->shape()));
  }
  const auto isMultiple = [&](const Dim& count) {
    return count != 0 && count.complexity() >= dim.complexity() && floorDiv(count, dim) * dim == count;
  };
  const auto [entry, isNew] = isDivisor_.emplace(dim, false);
  if (isNew) entry->second = std::ranges::any_of(*elementCounts_, isMultiple);
  return entry->second;
}

}  // namespace ferry
