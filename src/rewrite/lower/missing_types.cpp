// Casts for a runtime whose own cast lacks a type. Every op on that type has been moved to another, with casts around
// it, so these are all that touch it.
#include "ir/core_ops.h"
#include "ops/conversion.h"
#include "ops/formulas/short_floats.h"
#include "rewrite/lowering.h"

namespace ferry {
namespace {

// What a cast to an integer type of fewer than 64 bits leaves of each element, as an int64.
Expr wrappedInto(DType narrow, const Expr& x) {
  const double lowest = lowestOf(narrow);
  return (x.cast(DType::Int64) - lowest).binary(Binary::FloorMod, highestOf(narrow) - lowest + 1) + lowest;
}

// Cast(Cast(x)) without the type in between. The first cast is dead once all of its users have skipped it.
Values skipType(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  const Value* middle = node.input();
  if (!middle->producedBy<Cast>()) return {};
  const Expr x(b, middle->producer()->input());
  const DType to = node.output()->dtype();
  if (middle->dtype() == DType::Float16) return {roundedToHalf(x.cast(DType::Float32)).cast(to)};
  if (middle->dtype() == DType::Float64 && (byteSize(x->dtype()) < 8 || isFloat(to))) return {x.cast(to)};
  if (isInteger(middle->dtype()) && byteSize(middle->dtype()) < 8) return {wrappedInto(middle->dtype(), x).cast(to)};
  return {};
}

bool isByte(DType dtype) { return dtype == DType::Int8 || dtype == DType::UInt8; }

// Bytes are quantized numbers with a scale of 1.
Values castByQuantizing(Builder& b, const Node& node, const Refusal& refusal) {
  if (refusal.severity != Severity::Required) return {};
  const Expr x(b, node.input());
  const DType to = node.output()->dtype();
  const auto counting = [](DType dtype) { return Element(dtype, {.scales = {1}, .zeroPoints = {0}}); };
  if (isByte(x->dtype())) return {x.apply(Reinterpret{counting(x->dtype())}).apply(Dequantize()).cast(to)};
  if (!isByte(to)) return {};
  return {wrappedInto(to, x).cast(DType::Float32).apply(Quantize{counting(to)}).apply(Reinterpret{to})};
}

}  // namespace

std::vector<Lowering> missingTypesLowerings() {
  return {{"skip-type", &kindOf<Cast>, Limit::ElementType, skipType},
          {"cast-by-quantizing", &kindOf<Cast>, Limit::ElementType, castByQuantizing}};
}

}  // namespace ferry
