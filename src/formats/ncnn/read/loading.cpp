#include "formats/ncnn/read/loading.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "formats/ncnn/layers.h"

namespace ferry::ncnn {
namespace {

// The quantized element whose bytes have these values, if there is one.
std::optional<Element> elementOf(const std::vector<double>& table) {
  const int64_t zero = std::ranges::find(table, 0.0) - table.begin();
  if (zero == tableSize) return std::nullopt;
  for (const DType dtype : {DType::Int8, DType::UInt8}) {
    const int64_t zeroPoint = dtype == DType::Int8 && zero > INT8_MAX ? zero - tableSize : zero;
    const bool isTop = static_cast<double>(zeroPoint) == highestOf(dtype);
    const double scale = isTop ? -table[zero - 1] : table[(zero + 1) % tableSize];
    if (!std::isfinite(scale) || scale <= 0) continue;
    Element element(dtype, {{scale}, {zeroPoint}});
    if (tableOf(element).reals() == table) return element;
  }
  return std::nullopt;
}

Constant lookedUp(const Constant& table, const Constant& codes) {
  const std::vector<double> values = table.reals();
  if (const std::optional<Element> element = elementOf(values)) return codes.relabelled(*element);
  return Constant::computed(DType::Float32, codes.shape(), [=](int64_t begin, int64_t end) {
    const Tensor rows = codes.rows(begin, end).load();
    const Tensor numbers(DType::Float32, rows.shape());
    std::ranges::transform(rows.as<uint8_t>(), numbers.as<float>().begin(),
                           [&](uint8_t code) { return static_cast<float>(values[code]); });
    return numbers;
  });
}

}  // namespace

Constant Loading::next(DType dtype, const Ints& shape) {
  if (std::ranges::min(shape) <= 0) invalid("its weights have the shape ", shape);
  const auto size = static_cast<uint64_t>(product(joined(shape, Ints{byteSize(dtype)})));
  if (offset_ + size > file_->size()) invalid("the .bin ends before its weights do");
  const SourcePtr bytes = rangeOf(file_, offset_, size);
  offset_ += size + (-size & 3);
  return {dtype, shape, bytes};
}

void Loading::tagged(std::string_view name, const Ints& shape) {
  const auto array = [&]() -> Constant {
    switch (static_cast<Tag>(next(DType::UInt32, {1}).ints()[0])) {
      case Tag::Float32:
      case Tag::OldFloat32: return next(DType::Float32, shape);
      case Tag::Float16: return next(DType::Float16, shape);
      case Tag::BFloat16: return next(DType::BFloat16, shape).converted(DType::Float32);
      case Tag::Int8: return next(DType::Int8, shape);
      default: {
        const Constant table = next(DType::Float32, {tableSize});
        return lookedUp(table, next(DType::UInt8, shape));
      }
    }
  };
  arrays.push_back({name, array()});
}

void Loading::bare(std::string_view name, const Ints& shape) { arrays.push_back({name, next(DType::Float32, shape)}); }

void Loading::scalesOf(std::string_view name, int64_t count) {
  const std::vector<double> multipliers = next(DType::Float32, {count}).reals();
  Constant& weights = std::ranges::find(arrays, name, &Array::name)->constant;
  const int64_t rows = count == 1 ? 1 : weights.shape()[0];
  if (rows % count != 0) invalid("it has ", count, " scales for ", rows, " rows");
  std::vector<double> scales;
  for (int64_t row = 0; row < rows; ++row) scales.push_back(scaleFor(multipliers[row / (rows / count)]));
  const Element element(DType::Int8, {scales, {0}});
  // The runtime quantizes float weights as it loads them.
  weights = weights.element() == DType::Int8 ? weights.relabelled(element) : weights.converted(element);
}

// Larger numbers stand for weights in blocks.
bool Loading::hasInt8Weights() const {
  const int64_t term = integer("int8_scale_term", 0);
  if (term > requantizes) unsupported("we cannot read its weights, which are quantized in blocks");
  return term != 0;
}

int64_t Loading::count(std::string_view name, std::optional<int64_t> fallback) const {
  const int64_t number = integer(name, fallback);
  if (number <= 0) invalid("its ", name, " is ", number);
  return number;
}

int64_t Loading::remainingSize(const Ints& otherSizes) const {
  const int64_t total = count("weight_data_size");
  const int64_t others = product(otherSizes);
  if (others <= 0 || total % others != 0) invalid("its ", total, " weights do not suit the sizes ", otherSizes);
  return total / others;
}

// Rows of zeros get a multiplier of zero or infinity, and any scale suits them.
double scaleFor(double multiplier) {
  if (multiplier < 0) invalid("it has the negative scale ", multiplier);
  const auto scale = static_cast<float>(1 / multiplier);
  return std::isnormal(scale) ? scale : std::numeric_limits<float>::min();
}

}  // namespace ferry::ncnn
