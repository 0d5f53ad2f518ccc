#include "rewrite/ranges/op_ranges.h"

#include <algorithm>
#include <cmath>

#include "ir/core_ops.h"
#include "ops/conversion.h"
#include "ops/detection.h"
#include "ops/indexing.h"
#include "ops/linear.h"
#include "ops/reduction.h"
#include "ops/shaping.h"
#include "ops/unary.h"

namespace ferry {
namespace {

constexpr Range zero{0, 0};
constexpr Range one{1, 1};

Range squared(const Range& x) { return abs(x) * abs(x); }

Range powersOfTwo(const Range& exponent) { return {std::exp2(exponent.low), std::exp2(exponent.high)}; }

// Generous, since pow rounds.
Range powers(const Range& base, double highestExponent) {
  const double largest = std::pow(std::max(base.magnitude(), 1.0), std::max(highestExponent, 0.0));
  const Range range = Range::around(std::ceil(largest * (1 + 0x1p-40)));
  return base.low >= 0 ? Range{0, range.high} : range;
}

// All numbers with no more bits than these.
Range sameWidth(const Range& x) {
  if (!std::isfinite(x.magnitude())) return {};
  const double limit = std::ldexp(1, std::ilogb(std::max(x.magnitude(), 1.0)) + 1);
  return {x.low < 0 ? -limit : 0, limit - 1};
}

// Division by zero has no result in the source.
Range integerQuotient(const Range& x, const Range& y) {
  if (y.low >= 0) return roundedOutwards(x / max(y, one));
  return y.high <= 0 ? roundedOutwards(x / min(y, -one)) : Range::around(x.magnitude());
}

Range ofIntegers(Binary::Kind kind, const Range& x, const Range& y) {
  const bool isPlainShift = y.isWithin({0, 63});
  switch (kind) {
    case Binary::Div:
    case Binary::FloorDiv: return hull(integerQuotient(x, y), zero);
    case Binary::FloorMod: return {std::min(y.low + 1, 0.0), std::max(y.high - 1, 0.0)};
    case Binary::TruncMod: return clamped(hull(x, zero), Range::around(std::max(y.magnitude() - 1, 0.0)));
    case Binary::Pow: return powers(x, y.high);
    case Binary::BitAnd:
      if (x.low >= 0 && y.low >= 0) return {0, std::min(x.high, y.high)};
      return x.low >= 0 || y.low >= 0 ? Range{0, x.low >= 0 ? x.high : y.high} : sameWidth(hull(x, y));
    case Binary::BitOr:
    case Binary::BitXor: return sameWidth(hull(x, y));
    case Binary::ShiftLeft: return isPlainShift ? x * powersOfTwo(y) : Range();
    case Binary::ShiftRight: return isPlainShift ? roundedOutwards(x * powersOfTwo(-y)) : hull(x, zero);
    default: return {};
  }
}

Range ofBinary(Binary::Kind kind, DType dtype, const Range& x, const Range& y) {
  switch (kind) {
    case Binary::Add: return x + y;
    case Binary::Sub: return x - y;
    case Binary::Mul: return x * y;
    case Binary::Min: return min(x, y);
    case Binary::Max: return max(x, y);
    case Binary::SquaredDifference: return squared(x - y);
    default: break;
  }
  if (isInteger(dtype)) return ofIntegers(kind, x, y);
  if (kind == Binary::FloorMod || kind == Binary::TruncMod) return Range::around(y.magnitude());
  if (kind == Binary::FloorDiv) return roundedOutwards(x / y) + Range::around(1);
  return kind == Binary::Div ? x / y : Range();
}

Range ofUnary(Unary::Kind kind, const Range& x) {
  constexpr double largestLogarithm = 746;  // in size, of any finite float64
  switch (kind) {
    case Unary::Abs: return abs(x);
    case Unary::Neg: return -x;
    case Unary::BitNot: return -x - one;
    case Unary::Square: return squared(x);
    case Unary::Floor:
    case Unary::Ceil:
    case Unary::Round: return roundedOutwards(x);
    case Unary::Sqrt: return {0, std::sqrt(x.magnitude())};
    case Unary::Exp: return {0, std::exp(x.high)};
    case Unary::Log: return {.largestFinite = largestLogarithm};
    case Unary::Sigmoid:
    case Unary::HardSigmoid: return {0, 1};
    case Unary::Sign:
    case Unary::Sin:
    case Unary::Cos:
    case Unary::Tanh:
    case Unary::Erf: return Range::around(1);
    default: return {};
  }
}

Range sumOf(const Range& term, const Dim& count) { return term * Range{0, SizeRanges::ofCount(count).high}; }

Range ofReduction(const Reduce& reduce, const Value* operand, const Range& x) {
  const Dim count = elementCount(permuted(operand->shape(), reduce.axes));
  return reduce.kind == Reduce::Prod ? powers(x, SizeRanges::ofCount(count).high) : sumOf(x, count);
}

Range ofProducts(const Node& node, std::span<const Range> operands) {
  const Value* right = node.input(1);
  const auto* product = node.as<MatMul>();
  const Dim terms =
      product ? right->dim(product->transposeB ? -1 : -2) : elementCount(part(right->shape(), 1, right->rank()));
  return sumOf(operands[0] * operands[1], terms) + (operands.size() > 2 ? operands[2] : zero);
}

std::optional<Combine> combineOf(const Node& node) {
  if (const auto* scatter = node.as<ScatterNd>()) return scatter->combine;
  return node.is<ScatterElements>() ? std::optional(node.as<ScatterElements>()->combine) : std::nullopt;
}

// A float that is not finite has no defined integer, in any format.
Range ofCast(const Node& node, const Range& x) {
  if (!isFloat(node.input()->dtype()) || isFloat(node.output()->dtype())) return x;
  const Range finite = clamped(x, Range::around(x.finiteMagnitude()));
  return {std::trunc(finite.low), std::trunc(finite.high)};
}

Range ofData(const Node& node, std::span<const Range> operands) {
  std::optional<Range> all;
  for (size_t slot = 0; slot < operands.size(); ++slot)
    if (node.op().holdsData(slot)) all = all ? hull(*all, operands[slot]) : operands[slot];
  return all.value_or(Range());
}

bool picksElements(const Node& node) {
  const Traits traits = node.op().traits();
  return traits.onlyMoves || (traits.onlyCompares && !node.is<Binary>());
}

// The longest axis that a result holds positions in, if it holds positions.
std::optional<double> positionLimit(const Node& node, size_t result) {
  const auto sizeOf = [](const Dim& size) { return SizeRanges::ofCount(size).high; };
  if (const auto* iota = node.as<Iota>()) return sizeOf(iota->count);
  if (const auto* arg = node.as<ArgReduce>()) return sizeOf(node.input()->dim(arg->axis));
  if (node.is<TopK>() && result == 1) return sizeOf(node.input()->dim(node.as<TopK>()->axis));
  if (node.is<NonZero>()) return sizeOf(std::ranges::max(joined({1}, node.input()->shape()), {}, sizeOf));
  if (node.is<BatchedNms>() || (node.is<NonMaxSuppression>() && result != 1)) return largestCount;
  return node.is<ShapeOf>() ? std::optional(largestCount + 1) : std::nullopt;
}

// Room for a kernel's rounding errors, and for overflow.
Range asFloats(const Range& exact, DType dtype) {
  const double error = byteSize(dtype) < 4 ? 0x1p-6 : 0x1p-16;
  Range range = exact * Range{1 - error, 1 + error};
  if (range.low < lowestOf(dtype)) range.low = -Range::unbounded;
  if (range.high > highestOf(dtype)) range.high = Range::unbounded;
  return range;
}

Range clipped(const Range& x, const Clamp& clamp, DType dtype) {
  const Range range = min(max(x, {clamp.min, clamp.min, 0}), {clamp.max, clamp.max, 0});
  const Range bounds{range.low, range.high};
  return isFloat(dtype) ? asFloats(bounds, dtype) : clamped(roundedOutwards(bounds), Range::of(dtype));
}

}  // namespace

Range rangeOfConstant(const Constant& constant) {
  // Indices and counts are worth reading whatever their number. Weights are not.
  constexpr int64_t mostWeights = 1 << 12;
  constexpr int64_t slab = 1 << 16;
  const DType dtype = constant.dtype();
  const bool holdsCounts = isInteger(dtype) && byteSize(dtype) >= 4;
  if (constant.element().isQuantized() || dtype == DType::Other) return {};
  const int64_t count = constant.isSplat() ? std::min<int64_t>(constant.count(), 1) : constant.count();
  if (!holdsCounts && count > mostWeights) return Range::of(dtype);
  if (count == 0) return zero;

  Range range{Range::unbounded, -Range::unbounded};
  const Constant flat = constant.isSplat() ? constant.viewed({1}, {{0}}) : constant.reshaped({count});
  for (int64_t begin = 0; begin < count; begin += slab)
    for (const double element : flat.rows(begin, std::min(begin + slab, count)).reals()) {
      if (std::isnan(element)) return {};
      range = {std::min(range.low, element), std::max(range.high, element)};
    }
  return clamped(range + zero, Range::of(dtype));  // the sum rounds outwards
}

bool followsOperands(const Node& node) {
  if (node.inputs().empty() || std::ranges::any_of(node.inputs(), &Value::isQuantized)) return false;
  if (node.output()->dtype() == DType::Bool || node.is<ArgReduce>()) return false;
  if (picksElements(node) || node.is<Unary>() || node.is<Binary>() || node.is<Clip>() || node.is<Cast>()) return true;
  const bool sums = node.is<Reduce>() || node.is<CumSum>() || node.is<MatMul>() || node.op().traits().isLayer;
  return isInteger(node.output()->dtype()) && node.input()->type().isRanked() && (sums || combineOf(node));
}

Range unwrappedRange(const Node& node, std::span<const Range> operands, SizeRanges& sizes) {
  if (const auto* known = node.as<Sizes>()) {
    Range all = known->elements.empty() ? zero : sizes.of(known->elements[0]);
    for (const Dim& element : known->elements) all = hull(all, sizes.of(element));
    return all;
  }
  if (!followsOperands(node)) return {};
  const Range& x = operands[0];
  if (picksElements(node)) return ofData(node, operands);
  if (const auto* unary = node.as<Unary>()) return ofUnary(unary->kind, x);
  if (const auto* binary = node.as<Binary>()) return ofBinary(binary->kind, node.input()->dtype(), x, operands[1]);
  if (const auto* clip = node.as<Clip>()) return clipped(x, clip->range, node.input()->dtype());
  if (node.is<Cast>()) return ofCast(node, x);
  if (const auto* reduce = node.as<Reduce>()) return ofReduction(*reduce, node.input(), x);
  if (const auto* sum = node.as<CumSum>()) return sumOf(x, node.input()->dim(sum->axis));
  const std::optional<Combine> combine = combineOf(node);
  if (!combine) return ofProducts(node, operands);
  if (combine == Combine::Add) return x + sumOf(operands[2], elementCount(node.input(1)->shape()));
  return combine == Combine::Mul ? Range() : ofData(node, operands);
}

Range resultRange(const Node& node, size_t result, std::span<const Range> operands, SizeRanges& sizes) {
  const DType dtype = node.output(result)->dtype();
  if (node.output(result)->isQuantized()) return {};
  if (const std::optional<double> limit = positionLimit(node, result)) return {0, std::max(*limit - 1, 0.0)};
  Range range = unwrappedRange(node, operands, sizes);
  if (isFloat(dtype))
    range = picksElements(node) ? range : asFloats(range, dtype);
  else if (!range.fits(dtype) && !node.op().traits().onlyCompares && !node.is<Clip>())
    range = Range::of(dtype);
  else if (node.is<Reduce>() && node.as<Reduce>()->kind == Reduce::Mean)
    range = hull(operands[0], zero);
  range = isFloat(dtype) ? range : clamped(range, Range::of(dtype));
  const Clamp activation = activationOf(node.op()).value_or(Clamp());
  return activation.isNone() ? range : clipped(range, activation, dtype);
}

}  // namespace ferry
