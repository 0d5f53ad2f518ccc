// Runs an op in another element type, with Casts around it, where that leaves its results as they are. Where only
// the data could tell, the rules decline and name the option with which the user can vouch for it.
#include <algorithm>

#include "base/error.h"
#include "ir/core_ops.h"
#include "ops/conversion.h"
#include "ops/formulas/expr.h"
#include "ops/indexing.h"
#include "rewrite/lowering.h"
#include "rewrite/ranges/narrowing.h"

namespace ferry {
namespace {

// Whether every value of `narrow` is one of `wide`.
bool holds(DType wide, DType narrow) {
  if (wide == narrow || narrow == DType::Bool) return true;
  if (isFloat(wide)) return byteSize(wide) > byteSize(narrow);
  return !isFloat(narrow) && lowestOf(wide) <= lowestOf(narrow) && highestOf(wide) >= highestOf(narrow);
}

bool isWideInteger(DType dtype) { return isInteger(dtype) && byteSize(dtype) == 8; }

[[noreturn]] void declineAsLossy(const Refusal& refusal, DType wide) {
  const char* risk = isFloat(wide) ? "; float32 may change the result. If it is precise enough for your data, add "
                                   : "; int32 may change the result. If your numbers fit in it, add ";
  unsupported(refusal.reason, risk, option("allow", "32-bit"));
}

// A user's word cannot make a wide constant fit.
void declineIfUserMayVouch(const Refusal& refusal, const Values& values, ValueRanges& ranges) {
  const auto showsWidth = [&](const Value* value) { return ranges.showsWidth(value); };
  if (!ranges.isOnTrust() && std::ranges::none_of(values, showsWidth)) declineAsLossy(refusal, DType::Int64);
}

// The type to compute in: the one that the target offers, or a step towards it, or none.
std::optional<DType> workingType(const Node& node, DType dtype, const Refusal& refusal, ValueRanges& ranges) {
  const DType offered = refusal.substitute;
  if (offered == dtype || offered == DType::Bool) return std::nullopt;
  if (isFloat(dtype)) {
    if (!isFloat(offered)) return std::nullopt;
    if (dtype == DType::Float64 && !ranges.isOnTrust()) declineAsLossy(refusal, dtype);
    return offered;
  }
  if (isFloat(offered) ? isExactInFloat32(node, ranges) : holds(offered, dtype)) return offered;
  if (dtype == DType::Int32 || dtype == DType::UInt32) return std::nullopt;
  if (!isWideInteger(dtype) || isExactInInt32(node, ranges)) return DType::Int32;
  declineIfUserMayVouch(refusal, joined(dataOf(node), node.outputs()), ranges);
  return std::nullopt;
}

// Between two rewritten ops, the value need not pass through the type that neither uses.
Value* castOperand(Builder& b, Value* value, DType to, bool keepsRounding = false) {
  if (value->producedBy<Cast>()) {
    Value* source = value->producer()->input();
    const bool onlyRounds = isFloat(to) && isFloat(value->dtype());
    if (source->element() == to && (holds(value->dtype(), to) || (onlyRounds && !keepsRounding))) return source;
  }
  return Expr(b, value).cast(to);
}

Values castResults(Builder& b, const Node& node, Values results) {
  for (size_t i = 0; i < results.size(); ++i)
    if (results[i]->element() != node.output(i)->element())
      results[i] = Expr(b, results[i]).cast(node.output(i)->dtype());
  return results;
}

Values computeInOtherType(Builder& b, const Node& node, const Refusal& refusal, ValueRanges& ranges) {
  const Values data = dataOf(node);
  if (node.is<Cast>() || node.op().kind().seesQuantization || data.empty()) return {};
  const DType dtype = data[0]->dtype();
  const std::optional<DType> working = workingType(node, dtype, refusal, ranges);
  if (!working) return {};
  const auto cast = [&](Value* value) {
    return value->dtype() == dtype ? castOperand(b, value, *working, showsRounding(node)) : value;
  };
  return castResults(b, node, b.addAll(node.op(), withData(node, cast)));
}

// In a wider type an embedding would take four times the room. As weights with a scale of 1, it stays bytes in the
// file.
Values lookUpAsWeights(Builder& b, const Node& node, const Refusal& refusal) {
  constexpr int64_t fewestBytes = 1 << 16;
  const Constant* table = node.input()->constant();
  const bool holdsBytes = table && isInteger(table->dtype()) && byteSize(table->dtype()) == 1;
  if (!holdsBytes || table->count() < fewestBytes || byteSize(refusal.substitute) == 1) return {};
  const Expr numbers = Expr(b, b.constant(table->relabelled({table->dtype(), {{1}}}))).apply(Dequantize());
  return {numbers.apply(node.op(), {node.input(1)}).cast(table->dtype())};
}

// A formula for 64 bits may need constants that the target cannot hold, where the one for 32 does not.
Values narrowIntegers(Builder& b, const Node& node, const Refusal& refusal, ValueRanges& ranges) {
  if (!node.is<Binary>() || !isWideInteger(node.input()->dtype())) return {};
  return computeInOtherType(b, node, {Limit::ElementType, refusal.reason, DType::Int32}, ranges);
}

// The formulas for bits grow with the width, so here the narrower type comes first.
Values narrowBitwise(Builder& b, const Node& node, const Refusal& refusal, ValueRanges& ranges) {
  const bool isBitwise = node.as<Binary>()->isAnyOf({Binary::BitAnd, Binary::BitOr, Binary::BitXor});
  return isBitwise ? narrowIntegers(b, node, refusal, ranges) : Values();
}

// "No bound" is often written as the end of int64. Against numbers that fit in int32, the end of int32 does as well.
Values saturateBound(Builder& b, const Node& node, const Refusal& /*refusal*/, ValueRanges& ranges) {
  const Binary& op = *node.as<Binary>();
  if (node.input()->dtype() != DType::Int64 || !op.isAnyOf({Binary::Min, Binary::Max})) return {};
  const Clamp range = op.kind == Binary::Min ? Clamp{.max = INT32_MAX} : Clamp{.min = INT32_MIN};
  Values inputs = node.inputs();
  for (size_t slot = 0; slot < 2; ++slot) {
    if (!inputs[slot]->constant() || ranges.fitsInt32(inputs[slot]) || !ranges.fitsInt32(inputs[1 - slot])) continue;
    inputs[slot] = Expr(b, inputs[slot]).clip(range);
    if (ranges.fitsInt32(inputs[slot])) return b.addAll(op, inputs);
  }
  return {};
}

// Abs and Sign are a few comparisons and sums, which a runtime is more likely to have for int64.
Values decomposeWideUnary(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  const bool applies = node.input()->dtype() == DType::Int64 && node.as<Unary>()->kind != Unary::Neg;
  return applies ? node.op().decompose(b, node.inputs()) : Values();
}

// An index outside int32 would stop the source. Only OneHot goes on, with a row of zeros.
Values castIndices(Builder& b, const Node& node, const Refusal& refusal, ValueRanges& ranges) {
  Values inputs = node.inputs();
  if (node.is<OneHot>() && !ranges.fitsInt32(inputs[0])) inputs[0] = Expr(b, inputs[0]).clip({-1, INT32_MAX});
  if (const std::optional<size_t> slot = node.op().traits().indexSlot)
    inputs[*slot] = castOperand(b, inputs[*slot], refusal.substitute);
  const Op op = node.op().edited([&](const Field& field) {
    if (field.kind == Field::Kind::Element) field.as<Element>() = refusal.substitute;
  });
  return castResults(b, node, b.addAll(op, inputs));
}

Values countInInt32(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  return {iota(b, node.as<Iota>()->count).cast(node.output()->dtype())};
}

Values castThrough(Builder& b, const Node& node, DType via) {
  return {Expr(b, node.input()).cast(via).cast(node.output()->dtype())};
}

Values castThroughInt32(Builder& b, const Node& node, const Refusal& refusal, ValueRanges& ranges) {
  const DType from = node.input()->dtype();
  const DType to = node.output()->dtype();
  if (from == DType::Int32 || to == DType::Int32 || (isFloat(from) && !isInteger(to))) return {};
  const bool wrapsAlike = !isFloat(from) && isInteger(to) && byteSize(to) <= 4;
  Value* integer = isFloat(from) ? node.output() : node.input();
  if (wrapsAlike || ranges.fitsInt32(integer)) return castThrough(b, node, DType::Int32);
  declineIfUserMayVouch(refusal, {integer}, ranges);
  return {};
}

Values castThroughFloat32(Builder& b, const Node& node, const Refusal& refusal, ValueRanges& ranges) {
  const DType from = node.input()->dtype();
  const DType to = node.output()->dtype();
  if (from == DType::Float32 || to == DType::Float32) return {};
  // Floats saturate where integers wrap.
  if (isInteger(from) && isInteger(to))
    return holds(DType::Float32, from) && holds(to, from) ? castThrough(b, node, DType::Float32) : Values();
  const bool isRoundedAnyway = (isFloat(to) && to != DType::Float64) || (to == DType::Bool && isInteger(from));
  const bool isExact = holds(DType::Float32, from) || (isInteger(from) && isExactInFloat32(node.input(), ranges));
  if (!isRoundedAnyway && !isExact && !ranges.isOnTrust()) declineAsLossy(refusal, DType::Float64);
  return castThrough(b, node, DType::Float32);
}

// Floats saturate where integers wrap, so the wrapping comes first.
Values wrapThroughFloats(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  const Expr x(b, node.input());
  const DType to = node.output()->dtype();
  if (x->dtype() != DType::Int32 || !isInteger(to) || byteSize(to) > 2) return {};
  const Expr wrapped = (x - lowestOf(to)).binary(Binary::FloorMod, highestOf(to) - lowestOf(to) + 1) + lowestOf(to);
  return {wrapped.cast(DType::Float32).cast(to)};
}

Values castByLogic(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  const Expr x(b, node.input());
  const DType to = node.output()->dtype();
  if (x->dtype() == to) return {x};
  if (to == DType::Bool) return {x.binary(Binary::NotEqual, 0.0)};
  return x->dtype() == DType::Bool ? Values{x.select(b.scalar(1, to), b.scalar(0, to))} : Values();
}

}  // namespace

std::vector<Lowering> elementTypesLowerings() {
  return {{"decompose-wide-unary", &kindOf<Unary>, Limit::ElementType, decomposeWideUnary},
          {"saturate-bound", &kindOf<Binary>, Limit::ElementType, saturateBound},
          {"look-up-as-weights", &kindOf<Gather>, Limit::ElementType, lookUpAsWeights},
          {"compute-in-other-type", nullptr, Limit::ElementType, computeInOtherType},
          {"narrow-bitwise", &kindOf<Binary>, Limit::Op, narrowBitwise},
          {"narrow-integers", nullptr, Limit::Any, narrowIntegers},
          {"cast-indices", nullptr, Limit::IndexType, castIndices, true},
          {"count-in-int32", &kindOf<Iota>, Limit::ElementType, countInInt32},
          {"cast-through-int32", &kindOf<Cast>, Limit::Any, castThroughInt32},
          {"cast-through-float32", &kindOf<Cast>, Limit::Any, castThroughFloat32},
          {"wrap-through-floats", &kindOf<Cast>, Limit::Any, wrapThroughFloats},
          {"cast-by-logic", &kindOf<Cast>, Limit::Any, castByLogic}};
}

}  // namespace ferry
