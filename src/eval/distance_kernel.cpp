#include <algorithm>
#include <cmath>
#include <limits>

#include "eval/distance.h"

namespace ferry {
namespace {

constexpr double infinite = std::numeric_limits<double>::infinity();

template <class Real>
double distanceIn(DType dtype, const Tensor& actual, const Tensor& expected, Measure measure, double smallestSize) {
  const Tensor got = actual.converted(dtype);
  const Tensor wanted = expected.converted(dtype);
  const auto accumulate = [measure](double& total, double value) {
    total = measure == Measure::L2 ? total + (value * value) : std::max(total, std::abs(value));
  };
  double difference = 0;
  double size = 0;
  const Real* next = got.as<Real>().data();
  for (const double b : wanted.as<Real>()) {
    const double a = *next++;
    if (std::isfinite(a - b)) {
      accumulate(difference, a - b);
      accumulate(size, b);
    } else if (a != b && !(std::isnan(a) && std::isnan(b))) {
      return infinite;
    }
  }
  if (measure == Measure::L2) return std::sqrt(difference) / std::max(std::sqrt(size), smallestSize);
  return difference / std::max(size, smallestSize);
}

}  // namespace

double distance(const Tensor& actual, const Tensor& expected, Measure measure, double smallestSize) {
  if (actual.count() != expected.count()) return infinite;
  return actual.element() == DType::Float32 && expected.element() == DType::Float32
             ? distanceIn<float>(DType::Float32, actual, expected, measure, smallestSize)
             : distanceIn<double>(DType::Float64, actual, expected, measure, smallestSize);
}

double cosine(const Tensor& actual, const Tensor& expected) {
  if (actual.count() != expected.count()) return 0;
  const Tensor got = actual.converted(DType::Float32);
  const Tensor wanted = expected.converted(DType::Float32);
  double dot = 0;
  double gotSquares = 0;
  double wantedSquares = 0;
  const float* next = got.as<float>().data();
  for (const double b : wanted.as<float>()) {
    const double a = *next++;
    if (!std::isfinite(a * b)) continue;
    dot += a * b;
    gotSquares += a * a;
    wantedSquares += b * b;
  }
  if (gotSquares == 0 || wantedSquares == 0) return gotSquares == wantedSquares ? 1 : 0;
  return dot / std::sqrt(gotSquares * wantedSquares);
}

}  // namespace ferry
