// Kernels that lose infinities or NaN. They are guarded only where the model itself makes those or tests for them.
#include <array>

#include "formats/mnn/write/runtimes.h"
#include "ops/linear.h"
#include "ops/normalization.h"
#include "ops/pooling.h"
#include "ops/unary.h"

namespace ferry::mnn {
namespace {

// The other calls of a node are parts of a cure, which is guarded as a whole.
bool computesResult(const Call& call) { return call.output().value && isFloat(call.input().dtype()); }

bool mayGetNan(const Call& call) { return call.meets.nan && computesResult(call); }

bool mayGetInfinity(const Call& call) { return call.meets.infinity && computesResult(call); }

bool fusesOverNan(const Call& call) {
  return call.meets.nan && (call.integer("activation") || call.integer("relu") || call.integer("relu6"));
}

Term* nanOrZero(Speller& out, Term* x) {
  return out.call(x->type, "Select", {comparison(out, "NOTEQUAL", x, x), x, out.scalar(0, DType::Float32)});
}

Terms withNanKept(Speller& out, const Call& call) {
  Term* result = out.again(call, call.inputs)[0];
  for (Term* x : call.inputs)
    if (!x->constant()) result = binary(out, "ADD", result, nanOrZero(out, x));
  return {result};
}

// The square of the root overflows and underflows where the function itself should.
Terms byRoot(Speller& out, const Call& call) {
  Term* root = out.again(call, {withNumber(out, "MUL", call.inputs[0], 0.5)})[0];
  return {binary(out, "MUL", root, root)};
}

// Less its maximum, a row without a softmax holds NaN, and so does its sum.
Terms withUndefinedRows(Speller& out, const Call& call) {
  Term* x = call.inputs[0];
  const Ints axes{call.spells<Softmax>()->axis};
  Term* shifted = binary(out, "SUB", x, reduce(out, fb::ReductionMode::Max, x, axes, true));
  Term* total = reduce(out, fb::ReductionMode::Sum, shifted, axes, true);
  return {binary(out, "ADD", out.again(call, call.inputs)[0], nanOrZero(out, total))};
}

Terms asClip(Speller& out, const Call& call) {
  return {out.call("ReLU6", call.inputs, {{"min", 0.0}, {"max", Clamp::unbounded}})};
}

bool poolsInfinity(const Call& call) {
  const auto* op = call.spells<Pool>();
  return op && op->kind == Pool::Max && mayGetInfinity(call);
}

constexpr auto quirks = std::to_array<Quirk>({
    {"ADD SUB MUL REALDIV", [](const Call& call) { return call.meets.infinity && call.integer("activation"); },
     Limit::Activation, "makes NaN of minus infinity in its activation", ran},
    {"ReLU", [](const Call& call) { return call.meets.infinity && call.spells<Clip>(); }, asClip,
     "makes NaN of minus infinity", ran},
    {"SIGMOID SILU TANH", meetsInfinity, Limit::Op, "does not reach its limits", ran},
    {"Convolution", [](const Call& call) { return call.spells<Dense>() && call.meets.any(); }, Limit::Op,
     "clamps its result to finite numbers", ran},
    {"*", fusesOverNan, Limit::Activation, "drops NaN in its activation", ran},
    {"ABS EXP SIGMOID TANH SIGN ReLU ReLU6 MINIMUM MAXIMUM", mayGetNan, withNanKept, "drops NaN", ran},
    {"EXP", meetsInfinity, byRoot, "clamps its operand to 87", ran},
    {"Softmax", mayGetNan, withUndefinedRows, "drops NaN", ran},
    {"Pooling", poolsInfinity, Limit::Op, "gives no maximum below -16777216", ran},
});

}  // namespace

const Runtime nonFiniteNumbers{.name = "MNN", .quirks = quirks};

}  // namespace ferry::mnn
