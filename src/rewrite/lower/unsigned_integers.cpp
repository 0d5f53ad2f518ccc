// uint32 and uint64 in the signed types, which more kernels take.
#include "rewrite/lower/unsigned_integers.h"

#include <algorithm>
#include <cmath>

#include "ops/conversion.h"
#include "ops/formulas/halves.h"
#include "rewrite/lowering.h"
#include "rewrite/ranges/narrowing.h"

namespace ferry {
namespace {

using enum DType;

DType signedTwinOf(DType dtype) { return dtype == UInt32 ? Int32 : Int64; }

Expr bitsOf(Builder& b, Value* value) {
  const DType twin = signedTwinOf(value->dtype());
  if (!value->producedBy<Cast>()) return Expr(b, value).cast(twin);
  const Expr source(b, value->producer()->input());
  if (!isFloat(source->dtype())) return source.cast(twin);
  return twin == Int32 ? source.cast(Int64).cast(Int32) : Expr(b, value).cast(twin);
}

Expr widened(const Expr& bits) { return withSignFlipped(bits).cast(Int64) - INT32_MIN; }

bool ignoresSign(const Node& node, ValueRanges& ranges) {
  const auto* binary = node.as<Binary>();
  if (keepsLowBits(node, ranges) || (binary && binary->isAnyOf({Binary::Equal, Binary::NotEqual}))) return true;
  const auto isSignless = [&](const Value* value) {
    if (value->dtype() == UInt64) return ranges.of(value).fits(Int64) || ranges.fitsInt32(value);
    return value->dtype() != UInt32 || ranges.fitsInt32(value);
  };
  const bool hasOneStep = node.is<Unary>() || (binary && binary->activation.isNone());
  return (hasOneStep || ranges.isOnTrust()) && std::ranges::all_of(joined(dataOf(node), node.outputs()), isSignless);
}

// A shift that lets the sign in, without the bits that it has let in.
Values shiftedRight(Builder& b, const Node& node) {
  const Constant* amount = node.input(1)->constant();
  const double places = amount && amount->count() == 1 ? amount->uniformValue().value_or(0) : 0;
  if (places < 2 || places > 30) return {};
  const Expr shifted = bitsOf(b, node.input()).binary(Binary::FloorDiv, std::exp2(places));
  return {shifted.binary(Binary::FloorMod, std::exp2(32 - places)).broadcast(node.output()->shape())};
}

Values convertBits(Builder& b, const Node& node, ValueRanges& ranges) {
  const DType to = node.output()->dtype();
  const Expr bits = bitsOf(b, node.input());
  if (node.is<Reinterpret>()) return {bits.apply(node.op())};
  if ((!isFloat(to) && byteSize(to) <= byteSize(bits->dtype())) || ranges.fitsInt32(node.input())) return {bits};
  return bits->dtype() == Int32 ? Values{widened(bits)} : Values();
}

Values signedResults(Builder& b, const Node& node, DType dtype, ValueRanges& ranges) {
  const auto on = [&](const std::function<Expr(const Expr&)>& change) {
    return b.addAll(node.op(), withData(node, [&](Value* value) { return change(bitsOf(b, value)); }));
  };
  if (node.is<Cast>() || node.is<Reinterpret>()) return convertBits(b, node, ranges);
  if (ignoresSign(node, ranges)) return on(std::identity());
  if (node.op().traits().onlyCompares) {
    Values results = on(withSignFlipped);
    if (node.output()->dtype() == dtype) results[0] = withSignFlipped({b, results[0]});
    return results;
  }
  if (dtype == UInt64) return {};
  Values results = node.op() == Binary{Binary::ShiftRight} ? shiftedRight(b, node) : Values();
  if (results.empty()) results = on(widened);
  return {Expr(b, results[0]).cast(Int32)};
}

// A Cast is the way in and out, so it has no such form of its own.
Values lowerAsSigned(Builder& b, const Node& node, const Refusal& /*refusal*/, ValueRanges& ranges) {
  return node.is<Cast>() ? Values() : computeAsSigned(b, node, ranges);
}

}  // namespace

Values computeAsSigned(Builder& b, const Node& node, ValueRanges& ranges) {
  const Values data = dataOf(node);
  const auto isWideUnsigned = [](const Value* value) {
    return value->element() == UInt32 || value->element() == UInt64;
  };
  if (data.empty() || !std::ranges::all_of(data, isWideUnsigned)) return {};
  if (node.op().kind().seesQuantization && !node.is<Reinterpret>()) return {};
  Values results = signedResults(b, node, data[0]->dtype(), ranges);
  for (size_t i = 0; i < results.size(); ++i) results[i] = Expr(b, results[i]).cast(node.output(i)->dtype());
  return results;
}

std::vector<Lowering> unsignedIntegersLowerings() {
  return {{"compute-as-signed", nullptr, Limit::ElementType, lowerAsSigned},
          {"reinterpret-as-signed", &kindOf<Reinterpret>, Limit::Op, lowerAsSigned}};
}

}  // namespace ferry
