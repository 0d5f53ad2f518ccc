#include "formats/kit/formulas.h"

namespace ferry::kit {

Term* expandedWeights(Speller& out, const Constant& weights, const std::string& name, const Arithmetic& ops) {
  const Quantization& parameters = *weights.element().quantization;
  Ints shape(weights.shape().size(), 1);
  if (parameters.isPerAxis()) shape[parameters.axis] = std::ssize(parameters.scales);
  Term* steps = ops.cast(out, out.constant(weights.relabelled(weights.dtype()), name), DType::Float32);
  if (!allEqual(parameters.zeroPoints, 0)) {
    Term* zeroPoints = out.constant(Tensor::ofInts(DType::Float32, shape, parameters.zeroPoints));
    steps = out.call(steps->type, ops.subtract, {steps, zeroPoints});
  }
  Term* scales = out.constant(Tensor::ofReals(DType::Float32, shape, parameters.scales), "scale");
  return out.call(steps->type, ops.multiply, {steps, scales});
}

ScaledRows scaledRows(Speller& out, Term* x, Term* largest, std::string_view maximum, std::string_view divide) {
  constexpr double smallestSize = 1e-30;  // for a row of zeros
  Term* sizes = out.call(maximum, {largest, out.scalar(smallestSize, DType::Float32)});
  return {out.call(x->type, divide, {x, sizes}), sizes};
}

}  // namespace ferry::kit
