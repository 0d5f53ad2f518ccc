// Conversion between element types. Blocks pass through double or int64, so the code grows with the number of types
// and not with its square.
#include <Eigen/Core>
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "base/error.h"
#include "ir/tensor.h"

namespace ferry {
namespace {

constexpr size_t blockSize = 1024;

template <class Visit>
void withStoredType(DType dtype, const Visit& visit) {
  switch (dtype) {
    case DType::Float32: return visit(float{});
    case DType::Float16: return visit(Eigen::half{});
    case DType::BFloat16: return visit(Eigen::bfloat16{});
    case DType::Float64: return visit(double{});
    case DType::Int8: return visit(int8_t{});
    case DType::Int16: return visit(int16_t{});
    case DType::Int32: return visit(int32_t{});
    case DType::Int64: return visit(int64_t{});
    case DType::Bool:  // a file may hold any byte there
    case DType::UInt8: return visit(uint8_t{});
    case DType::UInt16: return visit(uint16_t{});
    case DType::UInt32: return visit(uint32_t{});
    case DType::UInt64: return visit(uint64_t{});
    case DType::Other: unsupported("it works on elements that are not numbers");
  }
}

template <class To, class From>
To narrow(From value) {
  if constexpr (std::is_integral_v<To> && !std::is_integral_v<From>) {
    const auto real = static_cast<double>(value);
    if (real >= static_cast<double>(std::numeric_limits<To>::max())) return std::numeric_limits<To>::max();
    if (real <= static_cast<double>(std::numeric_limits<To>::min())) return std::numeric_limits<To>::min();
    return std::isnan(real) ? 0 : static_cast<To>(real);
  } else {
    return static_cast<To>(value);
  }
}

template <class Wide>
void load(const Tensor& tensor, size_t first, std::span<Wide> block) {
  withStoredType(tensor.dtype(), [&]<class Stored>(Stored) {
    std::ranges::transform(tensor.as<Stored>().subspan(first, block.size()), block.begin(), narrow<Wide, Stored>);
  });
}

template <class Wide>
void store(std::span<Wide> block, const Tensor& tensor, size_t first) {
  if (tensor.dtype() == DType::Bool)
    for (Wide& value : block) value = value != 0;
  withStoredType(tensor.dtype(), [&]<class Stored>(Stored) {
    std::ranges::transform(block, tensor.as<Stored>().subspan(first).begin(), narrow<Stored, Wide>);
  });
}

// Calls `apply` with each run of the block that shares a scale and a zero point.
template <class Apply>
void forEachChannel(const Tensor& tensor, size_t first, std::span<double> block, const Apply& apply) {
  const Quantization& parameters = *tensor.element().quantization;
  const auto run =
      static_cast<size_t>(parameters.isPerAxis() ? denseStrides(tensor.shape())[parameters.axis] : tensor.count());
  for (size_t done = 0; done < block.size();) {
    const size_t channel = (first + done) / run % parameters.scales.size();
    const size_t count = std::min(block.size() - done, run - ((first + done) % run));
    apply(block.subspan(done, count), parameters.scales[channel], static_cast<double>(parameters.zeroPoints[channel]));
    done += count;
  }
}

void dequantize(const Tensor& from, size_t first, std::span<double> block) {
  forEachChannel(from, first, block, [](std::span<double> run, double scale, double zero) {
    for (double& value : run) value = (value - zero) * scale;
  });
}

void quantize(std::span<double> block, const Tensor& to, size_t first) {
  const int bits = to.element().quantization->bits;
  const double shrink = bits > 0 ? std::exp2(bits - (8 * byteSize(to.dtype()))) : 1;
  const double low = lowestOf(to.dtype()) * shrink;
  const double high = std::floor(highestOf(to.dtype()) * shrink);
  forEachChannel(to, first, block, [&](std::span<double> run, double scale, double zero) {
    // The quotient is rounded to float first, as the runtimes compute it.
    for (double& value : run) value = std::clamp(std::nearbyint(static_cast<float>(value / scale)) + zero, low, high);
  });
}

void quantizeRun(std::span<const float> values, float scale, float zero, int8_t* steps) {
  for (const float value : values) {
    const float step = std::nearbyint(value / scale) + zero;
    *steps++ = static_cast<int8_t>(std::isnan(step) ? 0 : std::clamp(step, -128.F, 127.F));
  }
}

template <class Wide>
void convertThrough(const Tensor& from, const Tensor& to) {
  std::array<Wide, blockSize> buffer{};
  const auto count = static_cast<size_t>(from.count());
  for (size_t first = 0; first < count; first += blockSize) {
    const std::span<Wide> block(buffer.data(), std::min(blockSize, count - first));
    load(from, first, block);
    if constexpr (std::is_same_v<Wide, double>) {
      if (from.element().isQuantized()) dequantize(from, first, block);
      if (to.element().isQuantized()) quantize(block, to, first);
    }
    store(block, to, first);
  }
}

// Between int8 and uint8 with one scale, only the zero point moves.
bool isShiftOfBytes(const Element& from, const Element& to) {
  return byteSize(from.dtype) == 1 && byteSize(to.dtype) == 1 && from.isPerTensor() && to.isPerTensor() &&
         from.quantization->scales == to.quantization->scales && to.quantization->bits == 0;
}

void shiftBytes(const Tensor& from, const Tensor& to) {
  const auto lowest = [](const Tensor& tensor) { return tensor.dtype() == DType::Int8 ? -128 : 0; };
  const auto zero = [&](const Tensor& tensor) { return tensor.element().quantization->zeroPoints[0] - lowest(tensor); };
  const auto shift = static_cast<int16_t>(std::clamp<int64_t>(zero(to) - zero(from), -255, 255));
  const auto sign = static_cast<uint8_t>(lowest(from));
  const auto newSign = static_cast<uint8_t>(lowest(to));
  std::ranges::transform(from.as<uint8_t>(), to.as<uint8_t>().begin(), [=](uint8_t byte) {
    return static_cast<uint8_t>(std::clamp<int16_t>(static_cast<int16_t>((byte ^ sign) + shift), 0, 255) ^ newSign);
  });
}

// What weights go through, in loops that vectorise. They give the same as the way through double.
bool convertDirectly(const Tensor& from, const Tensor& to) {
  const Element& result = to.element();
  if (from.element() == DType::BFloat16 && result == DType::Float32) {
    std::ranges::transform(from.as<uint16_t>(), to.as<uint32_t>().begin(), [](uint32_t half) { return half << 16U; });
    return true;
  }
  if (isShiftOfBytes(from.element(), result)) {
    shiftBytes(from, to);
    return true;
  }
  if (from.element() != DType::Float32 || result.dtype != DType::Int8 || !result.isQuantized()) return false;
  const Quantization& parameters = *result.quantization;
  const auto isFloatScale = [](double scale) { return static_cast<float>(scale) == scale; };
  if (parameters.axis != 0 || parameters.bits != 0 || !std::ranges::all_of(parameters.scales, isFloatScale))
    return false;
  const size_t run = from.count() / parameters.scales.size();
  for (size_t row = 0; row < parameters.scales.size(); ++row)
    quantizeRun(from.as<float>().subspan(row * run, run), static_cast<float>(parameters.scales[row]),
                static_cast<float>(parameters.zeroPoints[row]), to.as<int8_t>().data() + (row * run));
  return true;
}

}  // namespace

Tensor Tensor::converted(const Element& to) const {
  if (to == element_) return *this;
  Tensor result(to, shape_);
  if (convertDirectly(*this, result)) return result;
  const bool isReal = isFloat(dtype()) || isFloat(to.dtype) || element_.isQuantized() || to.isQuantized();
  if (isReal)
    convertThrough<double>(*this, result);
  else
    convertThrough<int64_t>(*this, result);
  return result;
}

}  // namespace ferry
