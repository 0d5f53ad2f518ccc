#include "formats/tflite/write/gpu/non_finite.h"

#include "ops/unary.h"
#include "rewrite/analysis/values.h"

namespace ferry::tflite {
namespace {

Term* comparedWithInfinity(Speller& out, std::string_view comparison, Term* x) {
  return out.call(x->type.withElement(DType::Bool), comparison, {x, out.scalar(Clamp::unbounded, DType::Float32)});
}

}  // namespace

bool mayClampNan(const Call& call) { return call.meets.nan && call.output().element() == DType::Float32; }

Terms withNanRestored(Speller& out, const Call& call) {
  Term* result = out.again(call, call.inputs)[0];
  for (Term* x : call.inputs)
    if (!x->constant() && x->shape() == result->shape())
      result = out.call(result->type, "SELECT_V2", {comparedWithInfinity(out, "LESS_EQUAL", x), result, x});
  return {result};
}

// The exponentials of a softmax are finite, whatever it meets.
bool maySumInfinity(const Call& call) {
  return call.meets.infinity && call.output().element() == DType::Float32 &&
         !isMadeBy(call.node->input(), Unary{Unary::Exp});
}

// The middle of the extremes is infinite just where the sum should be, and has the same sign.
Terms withInfinityRestored(Speller& out, const Call& call) {
  const Type& type = call.output().type;
  const auto halfOf = [&](std::string_view extreme) {
    return out.call(type, "MUL",
                    {out.call(type, extreme, call.inputs, call.attributes), out.scalar(0.5, type.dtype())});
  };
  Term* middle = out.call(type, "ADD", {halfOf("REDUCE_MIN"), halfOf("REDUCE_MAX")});
  Term* isInfinite = comparedWithInfinity(out, "EQUAL", out.call(type, "ABS", {middle}));
  return {out.call(type, "SELECT_V2", {isInfinite, middle, out.again(call, call.inputs)[0]})};
}

}  // namespace ferry::tflite
