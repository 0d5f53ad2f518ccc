// Kernels that are right, but slower than other calls with the same result.
#include <array>

#include "formats/mnn/write/runtimes.h"

namespace ferry::mnn {
namespace {

// On a few elements, starting a dozen kernels costs more than it saves.
bool hasManyFiniteElements(const Call& call) {
  constexpr int64_t fewElements = 512;
  return !call.meets.infinity && elementCount(call.input().shape()).upperBound() > fewElements;
}

// x * sigmoid(x * f(x^2)), where f is a minimax fit to the logit of the normal distribution over x. The formula is off
// by less than 2e-7, and as a continued fraction it holds where x^2 overflows.
Terms asGatedGelu(Speller& out, const Call& call) {
  Term* x = call.inputs[0];
  Term* square = out.call(x->type, "SQUARE", {x});
  const auto over = [&](double numerator, Term* denominator, double addend) {
    Term* quotient = out.call(x->type, "REALDIV", {out.scalar(numerator, x->dtype()), denominator});
    return withNumber(out, "ADD", quotient, addend);
  };
  Term* inner = over(524.47215, withNumber(out, "ADD", square, 30.6278628), -6.79535266);
  Term* outer = over(-9.22837933, binary(out, "ADD", inner, square), 2.48924754);
  Term* slope = binary(out, "ADD", outer, withNumber(out, "MUL", square, 0.0345093707));
  return {binary(out, "MUL", x, out.call(x->type, "SIGMOID", {binary(out, "MUL", x, slope)}))};
}

constexpr auto quirks = std::to_array<Quirk>({
    {"GELU_STANDARD", hasManyFiniteElements, asGatedGelu, "calls erf for each element, in float64", ran},
});

}  // namespace

const Runtime slowKernels{.name = "MNN", .severity = Severity::Slow, .quirks = quirks};

}  // namespace ferry::mnn
