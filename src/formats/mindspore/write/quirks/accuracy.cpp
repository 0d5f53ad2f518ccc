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

bool readsIntegers(const Call& call) { return call.input().dtype() == DType::Int32; }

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

bool mayOverflowTanh(const Call& call) {
  return usesFunction(call, fb::Function::Tanh) && !call.input().isQuantized() && operandBounds(call).max > 1e6;
}

Terms onAtMostTen(Speller& out, const Call& call) {
  return withFirst(out, call, clipped(out, call.inputs[0], {-10, 10}));
}

bool mayOverflowGelu(const Call& call) { return call.integer("approximate") != 0 && operandBounds(call).max > 300; }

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
  return elementCount(call.input(1).shape()) != 1 && boundsOf(call.node->input(1)).min < 0;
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

bool mayFillOneWindow(const Call& call) {
  return !provablyDifferent(call.input().shape().back(), 2 * call.integer("radius") + 1);
}

// The kernel for one row and a few computed columns sums in blocks, and gets all but the first wrong.
bool mayBeLongVectorProduct(const Call& call) {
  constexpr int64_t mostColumns = 128;
  if (call.input(1).constant()) return false;
  const Dim& rows = call.output().type.dim(-2);
  const Dim& depth = call.input(1).type.dim(call.integer("transpose_b") ? -1 : -2);
  const Dim& columns = call.output().type.dim(-1);
  const bool isSquare = rows == depth || call.input().type.dim(-1) == call.input().type.dim(-2);
  const bool mayBeOneRow = !provablyDifferent(rows, 1) && floorMod(rows, 2) != 0;
  return mayBeOneRow && !isSquare && depth.upperBound() >= longRow && columns != 1 &&
         columns.lowerBound() <= mostColumns;
}

Term* rowsBefore(Speller& out, Term* x, int64_t axis, int64_t end) {
  return out.call("StridedSlice", {x, out.ints({0}), out.ints({end}), out.ints({axis}), out.ints({1})});
}

Terms withSpareRow(Speller& out, const Call& call) {
  Term* x = out.input();  // not the form in which the kernel would repack it
  const int64_t axis = x->rank() - (call.integer("transpose_a") ? 1 : 2);
  Term* longer = out.call("Concat", {x, rowsBefore(out, x, axis, 1)}, {{"axis", axis}});
  Term* product = withFirst(out, call, longer)[0];
  product->type = Type::unranked(product->element());
  return {rowsBefore(out, product, call.output().rank() - 2, -1)};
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
    {"DivFusion FloorDiv", readsIntegers, exactQuotient, "is missing for integers, or truncates and works in float32",
     ran},
    {"LayerNormFusion", nullptr, centredFirst,
     "takes the variance as a difference of squares, which is noise far from zero", ran},
    {"ReduceFusion", findsOuterMaximum, negatedMinimum, "starts a maximum along an outer axis from zero", ran},
    {"Cos", nullptr, fromSineOfHalf, "is a short series, and off by 0.002 near pi", ran},
    {"ExpFusion", maySaturate, squaredExponentialOfHalf, "saturates at 88", ran},
    {"Activation", mayOverflowTanh, onAtMostTen, "has a tanh that is -1 above 1.5e6", ran},
    {"Activation", mayOverflowGelu, withExcessAdded, "has an approximate GELU that is 0 above 350", ran},
    {"Activation", clipsAtSmallestFloat, onMaximum, "takes the smallest positive float for no lower bound", ran},
    {"PowFusion", mayMixExponents, quotientOfPowers, "gives all whole exponents the sign of the first", ran},
    {"LRN", mayFillOneWindow, Limit::Op, "skips the middle channel if there are just enough for one window", ran},
    {"MatMulFusion", mayBeLongVectorProduct, withSpareRow, "is wrong for one row of 1500 elements or more", ran},
    {"TopKFusion", readsIntegers, Limit::ElementType, "rounds integers to floats", ran},
    {"Resize", mayAlignOneCorner, cutFromTwo, "divides by zero when it aligns the corners of one row or column", ran},
    {"QuantDTypeCast", mayOverflowRounding, onQuantizable, "turns a huge number into the lowest", ran},
});

}  // namespace

const Runtime floatAccuracy{.name = "MindSpore Lite", .quirks = quirks};

}  // namespace ferry::mindspore
