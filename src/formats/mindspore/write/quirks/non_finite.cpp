// Kernels that lose infinities or NaN. They are guarded only where the model itself makes those or tests for them.
#include <algorithm>
#include <array>

#include "formats/mindspore/write/runtimes.h"
#include "ops/normalization.h"

namespace ferry::mindspore {
namespace {

// The other calls of a node are parts of a cure, which is guarded as a whole.
bool givesResult(const Call& call) { return call.output().value && isFloat(call.output().dtype()); }

bool mayGetNan(const Call& call) { return call.meets.nan && givesResult(call); }

bool fusesOverNan(const Call& call) {
  return call.meets.nan && !touchesQuantized(call) && call.integer("activation") != 0;
}

bool activatesNan(const Call& call) {
  using enum fb::Function;
  const auto isUsed = [&](fb::Function function) { return usesFunction(call, function); };
  return mayGetNan(call) && std::ranges::any_of(std::array{Relu, Relu6, HardTanh, Sigmoid, HardSigmoid, Tanh}, isUsed);
}

Term* isNan(Speller& out, Term* x) { return out.call(x->type.withElement(DType::Bool), "NotEqual", {x, x}); }

Terms withNanKept(Speller& out, const Call& call) {
  Term* result = out.again(call, call.inputs)[0];
  for (Term* x : call.inputs) {
    if (x->constant()) continue;
    Term* nanOrZero = out.call(x->type, "Where", {isNan(out, x), x, out.scalar(0, DType::Float32)});
    result = out.call("AddFusion", {result, nanOrZero});
  }
  return {result};
}

// The average of marks is above zero where the window has a NaN, and the root of its negation is then NaN.
Terms withNanSpread(Speller& out, const Call& call) {
  Term* share = withFirst(out, call, cast(out, isNan(out, call.inputs[0]), DType::Float32))[0];
  Term* nanOrZero = withNumber(out, "PowFusion", out.call(share->type, "Neg", {share}), 0.5);
  return {out.call("AddFusion", {out.again(call, call.inputs)[0], nanOrZero})};
}

bool saturates(const Call& call) {
  const bool isBounded = call.op != "ReduceFusion" || reducesBy(call, fb::Reduction::Min);
  return call.meets.infinity && isFloat(call.input().dtype()) && isBounded;
}

// Doubling turns the largest float into infinity, and every other half into what it was.
Terms onHalves(Speller& out, const Call& call) {
  return {withNumber(out, "MulFusion", withFirst(out, call, withNumber(out, "MulFusion", call.inputs[0], 0.5))[0], 2)};
}

// The kernel for an axis with others after it is right, but dynamic ones may turn out to be 1.
bool mayGetUndefinedRow(const Call& call) {
  if (!mayGetNan(call)) return false;
  const Shape after = part(call.input().shape(), call.spells<Softmax>()->axis + 1, call.input().rank());
  return allEqual(sizesOr(after, 1), 1);
}

// Less its maximum, a row without a softmax holds NaN, on which the kernel does not stop. Its sum is NaN too, whereas
// that of any other row is a number or minus infinity, which Erf bounds.
Terms withUndefinedRows(Speller& out, const Call& call) {
  Term* x = call.inputs[0];
  const Ints axes{call.spells<Softmax>()->axis};
  Term* shifted = out.call(x->type, "SubFusion", {x, reduce(out, fb::Reduction::Max, x, axes, true)});
  Term* total = reduce(out, fb::Reduction::Sum, shifted, axes, true);
  Term* nanOrZero = withNumber(out, "MulFusion", out.call("Erf", {total}), 0);
  return {out.call("AddFusion", {withFirst(out, call, shifted)[0], nanOrZero})};
}

// With r a high root of x, r - 1 / r is small for every positive number. Otherwise it is what the logarithm should be:
// minus infinity for 0, and NaN below.
Terms withLimitsAdded(Speller& out, const Call& call) {
  Term* root = withNumber(out, "PowFusion", clipped(out, call.inputs[0], {-1, Clamp::unbounded}), 1.0 / 1024);
  Term* limits = withNumber(out, "MulFusion", out.call("SubFusion", {root, over(out, 1, root)}), 1e-30);
  return {out.call("AddFusion", {withFirst(out, call, out.call("Abs", {call.inputs[0]}))[0], limits})};
}

constexpr auto quirks = std::to_array<Quirk>({
    {"AddFusion MulFusion AvgPoolFusion", fusesOverNan, Limit::Activation, "drops NaN in its activation", ran},
    {"Activation", activatesNan, withNanKept, "drops NaN", ran},
    {"ExpFusion Minimum Maximum", mayGetNan, withNanKept, "drops NaN", ran},
    {"AvgPoolFusion", mayGetNan, withNanSpread, "drops NaN", ran},
    {"MaxPoolFusion AvgPoolFusion ReduceFusion", saturates, onHalves, "gives the largest float for infinity", ran},
    {"Softmax LogSoftmax", mayGetUndefinedRow, withUndefinedRows, "stops at a row of minus infinity, and drops NaN",
     ran},
    {"Log", [](const Call& call) { return call.meets.any(); }, withLimitsAdded,
     "is -88 at zero, and noise or an error below", ran},
});

}  // namespace

const Runtime nonFiniteNumbers{.name = "MindSpore Lite", .quirks = quirks};

}  // namespace ferry::mindspore
