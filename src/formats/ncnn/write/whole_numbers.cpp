#include "formats/ncnn/write/whole_numbers.h"

#include <algorithm>
#include <cmath>

#include "formats/ncnn/write/arithmetic.h"
#include "ir/core_ops.h"
#include "ops/binary.h"
#include "ops/conversion.h"
#include "ops/indexing.h"
#include "ops/reduction.h"
#include "ops/shaping.h"
#include "ops/unary.h"
#include "rewrite/ranges/narrowing.h"

namespace ferry::ncnn {
namespace {

constexpr double exactLimit = 0x1p24;
constexpr int mostDepth = 200;
constexpr int mostMoves = 6;

bool isPlainInteger(const Value* value) { return isInteger(value->dtype()) && !value->isQuantized(); }

bool isNarrow(DType dtype) { return byteSize(dtype) <= 2; }

// Whether rounding the operands only rounds the result.
bool commutesWithRounding(const Node& node) {
  const Traits traits = node.op().traits();
  if (traits.onlyMoves || node.is<Clip>() || node.is<ShapeOf>() || node.op().kind().seesQuantization) return true;
  if (node.is<Cast>()) return !isInteger(node.output()->dtype());
  if (node.op() == Unary{Unary::Abs} || node.op() == Unary{Unary::Neg})
    return !isNarrow(node.input()->dtype()) && !isUnsigned(node.input()->dtype());
  return traits.onlyCompares && node.output()->dtype() == node.input()->dtype();
}

bool worksOnIntegers(const Node& node) {
  return std::ranges::any_of(dataOf(node), isPlainInteger) && !commutesWithRounding(node);
}

bool isSmallConstant(const Value* value) {
  const std::optional<double> number = value->constant() ? value->constant()->uniformValue() : std::nullopt;
  return number && std::abs(*number) < exactLimit / 4;
}

// Whether all that matters of a large number is that it is large: as an index it is invalid, rounded or not.
bool onlyIndexes(const Value* value, int depth = 0) {
  return !value->isOutput() && depth < mostMoves &&
         std::ranges::all_of(
             value->uses(),
             [&](const Use& use) {
               const Node& user = *use.node;
               if (user.is<Gather>() && use.slot == 1) return true;
               const auto* binary = user.as<Binary>();
               if (binary && binary->isComparison()) return std::ranges::any_of(user.inputs(), isSmallConstant);
               return (user.is<Select>() || user.is<Reshape>()) && onlyIndexes(user.output(), depth + 1);
             });
}

// As Keras and JAX do to a negative index.
bool shiftsIndex(const Node& node) {
  return node.op() == Binary{Binary::Add} && std::ranges::any_of(node.inputs(), isSmallConstant) &&
         !isNarrow(node.output()->dtype()) && !node.output()->uses().empty() && onlyIndexes(node.output());
}

Refusal inexact() {
  return {Limit::Attribute, message("ncnn computes integers in float32, which is exact up to 16777216. If yours stay "
                                    "below that, add ",
                                    option("allow", "32-bit"))};
}

}  // namespace

bool WholeNumbers::isExact(const Value* value, int depth) {
  if (ranges_.of(value).magnitude() < exactLimit) return true;
  if (value->constant() || ranges_.showsWidth(value) || depth > mostDepth) return false;
  if (const auto known = isExact_.find(value); known != isExact_.end()) return known->second;
  return isExact_[value] = ranges_.isOnTrust() || ranges_.isMask(value) || countsElements(value, depth);
}

bool WholeNumbers::countsElements(const Value* value, int depth) {
  const Node* node = value->producer();
  if (!node) return false;
  if (node->is<Sizes>() || node->is<ShapeOf>() || node->is<Iota>() || node->is<ArgReduce>()) return true;
  // Such as a position that is clipped to a dynamic size.
  if (isFloat(node->input()->dtype())) return node->is<Cast>() && ranges_.unwrapped(*node).magnitude() < 0x1p32;

  const Values data = dataOf(*node);
  if (!std::ranges::all_of(data, [&](const Value* operand) { return isExact(operand, depth + 1); })) return false;
  const auto* reduce = node->as<Reduce>();
  const bool sums = node->is<CumSum>() || (reduce && reduce->kind == Reduce::Sum);
  if (sums && !node->input()->type().isStatic() && ranges_.of(data[0]).magnitude() <= 1) return true;
  if (reduce && reduce->kind == Reduce::Prod) return false;
  return std::ranges::any_of(data, [&](const Value* operand) { return ranges_.of(operand).magnitude() >= exactLimit; });
}

Verdict WholeNumbers::check(const Node& node) {
  if (!worksOnIntegers(node) || shiftsIndex(node)) return std::nullopt;
  const auto exact = [&](const Value* value) { return isExact(value); };
  const DType dtype = node.output()->dtype();
  if (dtype == DType::Bool) return std::ranges::any_of(node.inputs(), exact) ? Verdict() : inexact();

  const Range range = ranges_.unwrapped(node);
  if (node.is<Cast>() && range.fits(dtype)) return std::nullopt;
  if (!std::ranges::all_of(dataOf(node), exact)) return inexact();
  if (isNarrow(dtype)) return range.magnitude() < exactLimit || node.is<Cast>() ? Verdict() : inexact();
  if (isUnsigned(dtype) && range.low < 0) return Refusal{Limit::Attribute, "ncnn cannot wrap integers of this width"};
  return exact(node.output()) ? Verdict() : inexact();
}

Term* WholeNumbers::wrapped(Speller& out, const Node& node, Term* result) {
  const DType dtype = node.output()->dtype();
  if (!isInteger(dtype) || !isNarrow(dtype) || !worksOnIntegers(node) || ranges_.unwrapped(node).fits(dtype))
    return result;
  const double count = highestOf(dtype) - lowestOf(dtype) + 1;
  Term* share = apply(out, BinaryOp::Mul, apply(out, BinaryOp::Sub, result, lowestOf(dtype)), 1 / count);
  return apply(out, BinaryOp::Sub, result, apply(out, BinaryOp::Mul, apply(out, UnaryOp::Floor, share), count));
}

}  // namespace ferry::ncnn
