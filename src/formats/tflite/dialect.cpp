#include "formats/tflite/dialect.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"

#include "rewrite/analysis/layers.h"

namespace ferry::tflite {
namespace {

// In the order of DType.
constexpr std::array tensorTypes{TensorType::FLOAT32, TensorType::FLOAT16, TensorType::BFLOAT16, TensorType::FLOAT64,
                                 TensorType::INT8,    TensorType::INT16,   TensorType::INT32,    TensorType::INT64,
                                 TensorType::UINT8,   TensorType::UINT16,  TensorType::UINT32,   TensorType::UINT64,
                                 TensorType::BOOL};
static_assert(tensorTypes.size() == static_cast<size_t>(DType::Other));

// In the order of schema::Activation.
constexpr std::array clamps{Clamp(), Clamp::relu(), Clamp{-1, 1}, Clamp::relu6()};

}  // namespace

std::string nameOf(Code code) {
  const std::string name = schema::EnumNameBuiltinOperator(code);
  return name.empty() ? text("builtin op ", static_cast<int>(code)) : name;
}

Code codeOf(const schema::OperatorCode& entry) {
  // Old files fill in only the byte, and some new ones only the int.
  const auto narrow = static_cast<Code>(entry.deprecated_builtin_code());
  const Code wide = entry.builtin_code();
  return isCircleOnly(narrow) ? narrow : std::max(narrow, wide);
}

DType dtypeOf(TensorType type) {
  return static_cast<DType>(std::ranges::find(tensorTypes, type) - tensorTypes.begin());
}

TensorType tensorTypeOf(DType dtype) {
  if (dtype == DType::Other) unsupported("strings, complex numbers and handles cannot pass through it");
  return tensorTypes.at(static_cast<size_t>(dtype));
}

std::optional<Clamp> clampOf(schema::Activation activation) {
  const auto index = static_cast<uint8_t>(activation);
  return index < clamps.size() ? std::optional(clamps.at(index)) : std::nullopt;
}

std::optional<schema::Activation> fusedActivationOf(Clamp range) {
  const auto found = std::ranges::find(clamps, range);
  if (found == clamps.end()) return std::nullopt;
  return static_cast<schema::Activation>(found - clamps.begin());
}

Element biasElement(const Element& x, const Element& weights, const Element& declared) {
  const std::vector<double> scales = biasElementFor(x, weights).quantization->scales;
  const auto areNear = [](double a, double b) { return std::abs(a - b) <= 1e-5 * std::abs(b); };
  const bool agrees = declared.isQuantized() && allEqual(declared.quantization->zeroPoints, 0) &&
                      std::ranges::equal(declared.quantization->scales, scales, areNear);
  return agrees ? declared : Element(declared.dtype, {.scales = scales});
}

}  // namespace ferry::tflite
