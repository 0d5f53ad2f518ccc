#include "ops/spectrum.h"

#include "base/error.h"
#include "ops/checks/layers.h"
#include "ops/formulas/fourier.h"

namespace ferry {

Type Spectrum::infer(Operands operands) const {
  checkFloats(operands, 1, 1);
  const Type& x = operands[0];
  if (x.rank() == 0 || length < 1) invalid("a signal of shape ", x.shape(), " has no spectrum of length ", length);
  return x.withShape(joined(part(x.shape(), 0, x.rank() - 1), {(length / 2) + 1, 2}));
}

Value* Spectrum::decompose(Builder& b, const Values& inputs) const {
  return joinParts(b, dft(b, {inputs[0]}, inputs[0]->rank() - 1, length, (length / 2) + 1));
}

std::vector<Op> spectrumOps() { return {Spectrum()}; }

}  // namespace ferry
