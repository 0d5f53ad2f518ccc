// Runs an op in another element type, with Casts around it.
//
// Integers keep their wrapping, truncation and exactness. Two things are taken on trust where a runtime has nothing
// wider: that float32 is precise enough for float64, and that 64-bit integers fit in 32 bits unless the graph
// shows otherwise.
#include <algorithm>

#include "ops/conversion.h"
#include "ops/formulas/expr.h"
#include "rewrite/analysis/magnitude.h"
#include "rewrite/lowering.h"

namespace ferry {
namespace {

constexpr double largestExactFloat = 1 << 24;
// Sums of products of such numbers, as 8-bit kernels form them, stay within what float32 counts exactly.
constexpr double largestSmallFactor = 511;

// Whether every value of `narrow` is one of `wide`.
bool holds(DType wide, DType narrow) {
  if (wide == narrow || narrow == DType::Bool) return true;
  if (isFloat(wide)) return byteSize(wide) > byteSize(narrow);
  return !isFloat(narrow) && lowestOf(wide) <= lowestOf(narrow) && highestOf(wide) >= highestOf(narrow);
}

bool isWideInteger(DType dtype) { return isInteger(dtype) && byteSize(dtype) == 8; }

// "No bound" is often written as the end of int64. Against numbers that fit in int32, the end of int32 does as well.
Value* withSaturatedBound(Builder& b, const Op& op, Value* operand) {
  const auto* binary = op.as<Binary>();
  if (!binary || !operand->constant() || operand->dtype() != DType::Int64) return operand;
  if (binary->kind == Binary::Min) return Expr(b, operand).clip({.max = highestOf(DType::Int32)});
  return binary->kind == Binary::Max ? Expr(b, operand).clip({.min = lowestOf(DType::Int32)}) : operand;
}

double largestOf(const Values& values) {
  double largest = 0;
  for (const Value* value : values) largest = std::max(largest, magnitudeOf(value));
  return largest;
}

// Whether the result's bits do not depend on the top bit's being a sign.
bool ignoresSign(const Op& op) {
  const auto* binary = op.as<Binary>();
  if (!binary || !binary->activation.isNone()) return op.traits().onlyMoves;
  return contains({Binary::Add, Binary::Sub, Binary::Mul, Binary::Equal, Binary::NotEqual, Binary::BitAnd,
                   Binary::BitOr, Binary::BitXor, Binary::ShiftLeft},
                  binary->kind);
}

bool isExactInFloats(const Op& op, const Values& data) {
  if (op.traits().onlyMoves || op.traits().onlyCompares || op.as<Clip>()) return largestOf(data) <= largestExactFloat;
  const auto* reduce = op.as<Reduce>();
  if (op.as<Binary>() || op.as<Unary>() || (reduce && reduce->kind != Reduce::Sum)) return false;
  return byteSize(data[0]->dtype()) >= 4 && largestOf(data) <= largestSmallFactor;
}

// The type to compute in: the one that the target offers, or a step towards it, or none.
std::optional<DType> workingType(const Op& op, const Values& data, DType offered) {
  const DType dtype = data[0]->dtype();
  if (offered == dtype || offered == DType::Bool) return std::nullopt;
  if (isFloat(dtype)) return isFloat(offered) ? std::optional(offered) : std::nullopt;
  if (isFloat(offered) && isExactInFloats(op, data)) return offered;
  if (isInteger(offered) && holds(offered, dtype)) return offered;
  if (dtype == DType::UInt32) return ignoresSign(op) ? DType::Int32 : DType::Int64;
  if (dtype == DType::UInt64 && offered == DType::Int64) return offered;
  if (dtype == DType::Int32 || (isWideInteger(dtype) && needs64Bits(op, data))) return std::nullopt;
  return DType::Int32;
}

// Between two rewritten ops, the value need not pass through the type that neither uses.
Value* castOperand(Builder& b, Value* value, DType to) {
  if (value->producedBy<Cast>()) {
    Value* source = value->producer()->input();
    if (source->element() == to && (holds(value->dtype(), to) || (isFloat(to) && isFloat(value->dtype()))))
      return source;
  }
  return Expr(b, value).cast(to);
}

Values castResults(Builder& b, const Node& node, Values results) {
  for (size_t i = 0; i < results.size(); ++i)
    if (results[i]->element() != node.output(i)->element())
      results[i] = Expr(b, results[i]).cast(node.output(i)->dtype());
  return results;
}

Values computeInOtherType(Builder& b, const Node& node, const Refusal& refusal) {
  if (node.is<Cast>() || node.op().kind().seesQuantization) return {};
  Values data;
  std::vector<size_t> slots;
  for (size_t slot = 0; slot < node.inputs().size(); ++slot) {
    if (!node.op().holdsData(slot) || (!data.empty() && node.input(slot)->dtype() != data[0]->dtype())) continue;
    data.push_back(withSaturatedBound(b, node.op(), node.input(slot)));
    slots.push_back(slot);
  }
  const std::optional<DType> working = data.empty() ? std::nullopt : workingType(node.op(), data, refusal.substitute);
  if (!working) return {};
  Values inputs = node.inputs();
  for (size_t i = 0; i < slots.size(); ++i) inputs[slots[i]] = castOperand(b, data[i], *working);
  return castResults(b, node, b.addAll(node.op(), inputs));
}

// A formula for 64 bits may need constants that the target cannot hold, where the one for 32 does not.
Values narrowIntegers(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  if (!node.is<Binary>() || !isWideInteger(node.input()->dtype())) return {};
  return computeInOtherType(b, node, {.limit = Limit::ElementType, .substitute = DType::Int32});
}

// These formulas are short, and need no trust.
Values keepWideIntegers(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  const bool applies = node.input()->dtype() == DType::Int64 && node.as<Unary>()->kind != Unary::Neg;
  return applies ? node.op().decompose(b, node.inputs()) : Values();
}

// Adding half the range turns the order of uint32 into that of int32.
Values compareAsSigned(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  if (!node.op().traits().onlyCompares || node.input()->dtype() != DType::UInt32) return {};
  const auto flipped = [&](Value* value) { return Expr(b, value).cast(DType::Int32) + lowestOf(DType::Int32); };
  Values inputs = node.inputs();
  for (Value*& input : inputs) input = flipped(input);
  Values results = b.addAll(node.op(), inputs);
  if (node.output()->dtype() == DType::UInt32) results[0] = flipped(results[0]);
  return castResults(b, node, results);
}

Values castIndices(Builder& b, const Node& node, const Refusal& refusal) {
  Values inputs = node.inputs();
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

// Whether a detour through int32 or float32 leaves a cast's result as it is.
bool canPassThrough(DType via, const Value* x, DType to) {
  const DType from = x->dtype();
  if (via == from || via == to) return false;
  if (holds(via, from)) return !isInteger(from) || !isInteger(to) || isInteger(via) || holds(to, from);
  if (via == DType::Float32) return isFloat(to) || from == DType::Float64;
  if (isFloat(from)) return isInteger(to) && (holds(via, to) || to == DType::Int64);
  return !needs64Bits(x) || (isInteger(to) && byteSize(to) <= byteSize(via));
}

template <DType Via>
Values castThrough(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  const DType to = node.output()->dtype();
  return canPassThrough(Via, node.input(), to) ? Values{Expr(b, node.input()).cast(Via).cast(to)} : Values();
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
  return {{"keep-wide-integers", &kindOf<Unary>, Limit::ElementType, keepWideIntegers},
          {"compute-in-other-type", nullptr, Limit::ElementType, computeInOtherType},
          {"compare-as-signed", nullptr, Limit::ElementType, compareAsSigned},
          {"narrow-integers", nullptr, Limit::Any, narrowIntegers},
          {"cast-indices", nullptr, Limit::IndexType, castIndices, true},
          {"count-in-int32", &kindOf<Iota>, Limit::ElementType, countInInt32},
          {"cast-through-int32", &kindOf<Cast>, Limit::Any, castThrough<DType::Int32>},
          {"cast-through-float32", &kindOf<Cast>, Limit::Any, castThrough<DType::Float32>},
          {"wrap-through-floats", &kindOf<Cast>, Limit::Any, wrapThroughFloats},
          {"cast-by-logic", &kindOf<Cast>, Limit::Any, castByLogic}};
}

}  // namespace ferry
