#include <algorithm>
#include <cmath>
#include <limits>

#include "eval/distance.h"

namespace ferry {

double distance(const Tensor& actual, const Tensor& expected, Measure measure) {
  constexpr double infinite = std::numeric_limits<double>::infinity();
  constexpr double smallestSize = 1e-3;  // so that noise around an expected zero is no error
  if (actual.count() != expected.count()) return infinite;
  const Tensor got = actual.converted(DType::Float64);
  const Tensor wanted = expected.converted(DType::Float64);
  const auto accumulate = [measure](double& total, double value) {
    total = measure == Measure::L2 ? total + (value * value) : std::max(total, std::abs(value));
  };
  double difference = 0;
  double size = 0;
  const double* next = got.as<double>().data();
  for (const double b : wanted.as<double>()) {
    const double a = *next++;
    if (std::isfinite(a) && std::isfinite(b)) {
      accumulate(difference, a - b);
      accumulate(size, b);
    } else if (a != b && !(std::isnan(a) && std::isnan(b))) {
      return infinite;
    }
  }
  if (measure == Measure::L2) return std::sqrt(difference) / std::max(std::sqrt(size), smallestSize);
  return difference / std::max(size, smallestSize);
}

}  // namespace ferry
