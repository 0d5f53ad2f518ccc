// Kernels whose arithmetic is wrong for some finite numbers, and formulas in their place that are right.
#include <algorithm>
#include <array>
#include <limits>

#include "formats/mindspore/write/runtimes.h"
#include "ops/resampling.h"
#include "ops/unary.h"
#include "rewrite/analysis/bounds.h"

namespace ferry::mindspore {
namespace {

constexpr double smallestFloat = std::numeric_limits<float>::min();

Clamp operandBounds(const Call& call) { return call.input().value ? boundsOf(call.input().value) : Clamp(); }

bool dividesIntegers(const Call& call) { return call.input().dtype() == DType::Int32; }

// FloorDiv gets a dividend that leaves no remainder, and a second round for what float32 lost.
Terms exactQuotient(Speller& out, const Call& call) {
  Term* x = call.inputs[0];
  Term* y = call.inputs[1];
  Term* multiple = out.call("SubFusion", {x, out.call(call.op == "DivFusion" ? "Mod" : "FloorMod", {x, y})});
  Term* quotient = out.call("FloorDiv", {multiple, y});
  if (provablyAtMost(elementCount(call.output().shape()), 3)) return {quotient};
  Term* lost = out.call("SubFusion", {multiple, out.call("MulFusion", {quotient, y})});
  return {out.call("AddFusion", {quotient, out.call("FloorDiv", {lost, y})})};
}

// 1 - 2 * sin(x / 2)^2. Halving is exact, whereas adding pi / 2 would round a large angle.
Terms fromSineOfHalf(Speller& out, const Call& call) {
  Term* square = out.call("Square", {out.call("Sin", {withNumber(out, "MulFusion", call.inputs[0], 0.5)})});
  return {withNumber(out, "AddFusion", withNumber(out, "MulFusion", square, -2), 1)};
}

bool maySaturate(const Call& call) { return operandBounds(call).max > 88; }

Terms squaredExponentialOfHalf(Speller& out, const Call& call) {
  return {out.call("Square", withFirst(out, call, withNumber(out, "MulFusion", call.inputs[0], 0.5)))};
}

bool isFloatTanh(const Call& call) { return usesFunction(call, fb::Function::Tanh) && !call.input().isQuantized(); }

// 2 / (t + 1 / t) with t = tanh(x / 2), in which the error of t near 1 cancels.
Terms fromTanhOfHalf(Speller& out, const Call& call) {
  Term* t = withFirst(out, call, clipped(out, withNumber(out, "MulFusion", call.inputs[0], 0.5), {-5, 5}))[0];
  return {over(out, 2, out.call("AddFusion", {t, over(out, 1, t)}))};
}

// From 10 on the function is x itself.
Terms withExcessAdded(Speller& out, const Call& call) {
  Term* bounded = clipped(out, call.inputs[0], {-Clamp::unbounded, 10});
  return {out.call("AddFusion", {withFirst(out, call, bounded)[0], out.call("SubFusion", {call.inputs[0], bounded})})};
}

bool clipsAtSmallestFloat(const Call& call) {
  return call.spells<Clip>() && static_cast<float>(call.spells<Clip>()->range.min) == smallestFloat;
}

Terms onMaximum(Speller& out, const Call& call) {
  return withFirst(out, call, withNumber(out, "Maximum", call.inputs[0], smallestFloat));
}

bool mayMixExponents(const Call& call) {
  const Term& exponent = call.input(1);
  return exponent.value && elementCount(exponent.shape()) != 1 && boundsOf(exponent.value).min < 0;
}

// x^max(y, 0) / x^max(-y, 0)
Terms quotientOfPowers(Speller& out, const Call& call) {
  const auto power = [&](Term* y) { return out.again(call, {call.inputs[0], clipped(out, y, Clamp::relu())})[0]; };
  return {out.call("DivFusion", {power(call.inputs[1]), power(out.call(call.input(1).type, "Neg", {call.inputs[1]}))})};
}

Terms centredFirst(Speller& out, const Call& call) {
  Term* x = call.inputs[0];
  return withFirst(out, call, out.call("SubFusion", {x, reduce(out, fb::Reduction::Mean, x, {x->rank() - 1}, true)}));
}

bool findsOuterMaximum(const Call& call) {
  return reducesBy(call, fb::Reduction::Max) && isFloat(call.input().dtype()) &&
         call.input(1).constant()->ints() != Ints{call.input().rank() - 1};
}

Terms negatedMinimum(Speller& out, const Call& call) {
  Term* negated = out.call(call.input().type, "Neg", {call.inputs[0]});
  const Ints axes = call.input(1).constant()->ints();
  return {out.call("Neg", {reduce(out, fb::Reduction::Min, negated, axes, call.integer("keep_dims") != 0)})};
}

bool mayAlignOneCorner(const Call& call) {
  const Resize& op = *call.spells<Resize>();
  return op.coordinates == Resize::Coordinates::AlignCorners && min(op.shape[1], op.shape[2]).lowerBound() < 2;
}

// The first of two rows or columns is the one that is wanted.
Terms cutFromTwo(Speller& out, const Call& call) {
  const Shape sizes = part(call.spells<Resize>()->shape, 1, 3);
  Term* larger = out.again(call, {call.inputs[0], out.sizes({max(sizes[0], 2), max(sizes[1], 2)})})[0];
  larger->type = Type::unranked(larger->element());
  return {out.call("StridedSlice", {larger, out.ints({0, 0}), out.sizes(sizes), out.ints({1, 2}), out.ints({1, 1})})};
}

// A number of this many steps still fits in the int32 that it is rounded to.
double mostQuantizable(const Call& call) { return call.output().element().quantization->scales[0] * 0x1p30; }

bool mayOverflowRounding(const Call& call) {
  if (!isFloat(call.input().dtype()) || !call.output().isQuantized() || call.input().isMadeBy("QuantDTypeCast"))
    return false;
  const Clamp bounds = operandBounds(call);
  return std::max(-bounds.min, bounds.max) > mostQuantizable(call);
}

Terms onQuantizable(Speller& out, const Call& call) {
  return withFirst(out, call, clipped(out, call.inputs[0], {-mostQuantizable(call), mostQuantizable(call)}));
}

constexpr auto quirks = std::to_array<Quirk>({
    {"DivFusion FloorDiv", dividesIntegers, exactQuotient, "is missing for integers, or truncates and works in float32",
     ran},
    {"LayerNormFusion", nullptr, centredFirst,
     "takes the variance as a difference of squares, which is noise far from zero", ran},
    {"ReduceFusion", findsOuterMaximum, negatedMinimum, "starts a maximum along an outer axis from zero", ran},
    {"Cos", nullptr, fromSineOfHalf, "is a short series, and off by 0.002 near pi", ran},
    {"ExpFusion", maySaturate, squaredExponentialOfHalf, "saturates at 88", ran},
    {"Activation", isFloatTanh, fromTanhOfHalf, "has a tanh that is off by 1e-4 near 5, and is -1 above 1.5e6", ran},
    {"Activation", [](const Call& call) { return call.integer("approximate") != 0; }, withExcessAdded,
     "has an approximate GELU that is 0 above 350", ran},
    {"Activation", clipsAtSmallestFloat, onMaximum, "takes the smallest positive float for no lower bound", ran},
    {"PowFusion", mayMixExponents, quotientOfPowers, "gives all whole exponents the sign of the first", ran},
    {"Resize", mayAlignOneCorner, cutFromTwo, "divides by zero when it aligns the corners of one row or column", ran},
    {"QuantDTypeCast", mayOverflowRounding, onQuantizable, "turns a huge number into the lowest", ran},
});

}  // namespace

const Runtime floatAccuracy{.name = "MindSpore Lite", .quirks = quirks};

}  // namespace ferry::mindspore
