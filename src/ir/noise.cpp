#include "ir/noise.h"

#include <cmath>
#include <random>

namespace ferry {

Tensor noise(const Element& element, const Ints& shape, double low, double high, uint64_t seed) {
  // The standard fixes this engine's numbers, but not those of its distributions.
  std::mt19937_64 engine(seed);
  const bool isWhole = !isFloat(element.dtype) && !element.isQuantized();
  const Tensor reals(DType::Float64, shape);
  for (double& value : reals.as<double>()) {
    value = low + ((high - low) * std::ldexp(static_cast<double>(engine() >> 11), -53));
    if (isWhole) value = std::floor(value);
  }
  return reals.converted(element);
}

}  // namespace ferry
