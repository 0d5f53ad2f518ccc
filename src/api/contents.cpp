#include "api/contents.h"

#include <algorithm>
#include <cmath>

namespace ferry {
namespace {

constexpr int64_t slabElements = 1 << 16;
constexpr int64_t mostBins = 48;
constexpr double largestExactInteger = 0x1p53;

Tensor elementsIn(const SourcePtr& bytes, DType dtype, int64_t begin, int64_t count) {
  return Constant(dtype, {count}, rangeOf(bytes, begin * byteSize(dtype), count * byteSize(dtype))).load();
}

void forEachFinite(const Constant& constant, const std::function<void(double)>& visit) {
  const SourcePtr bytes = constant.bytes();
  const int64_t count = constant.count();
  for (int64_t begin = 0; begin < count; begin += slabElements)
    for (const double value : elementsIn(bytes, constant.dtype(), begin, std::min(slabElements, count - begin)).reals())
      if (std::isfinite(value)) visit(value);
}

Json describeReal(double value) {
  if (std::isfinite(value)) return value;
  if (std::isnan(value)) return "NaN";
  return value < 0 ? "-Infinity" : "Infinity";
}

}  // namespace

Json firstElementsOf(const Constant& constant, int64_t most) {
  const DType dtype = constant.dtype();
  const Tensor first = elementsIn(constant.bytes(), dtype, 0, std::min(most, constant.count()));
  Json elements = Json::array();
  for (const double value : first.reals()) {
    if (isFloat(dtype))
      elements.push_back(describeReal(value));
    else if (std::abs(value) < largestExactInteger)
      elements.push_back(static_cast<int64_t>(value));
    else if (dtype == DType::UInt64)
      elements.push_back(std::to_string(first.as<uint64_t>()[elements.size()]));
    else
      elements.push_back(text(first.as<int64_t>()[elements.size()]));
  }
  return elements;
}

Json distributionOf(const Constant& constant) {
  double min = 0;
  double max = 0;
  double mean = 0;
  int64_t count = 0;
  forEachFinite(constant, [&](double value) {
    min = count == 0 ? value : std::min(min, value);
    max = count == 0 ? value : std::max(max, value);
    ++count;
    mean += (value / static_cast<double>(count)) - (mean / static_cast<double>(count));
  });

  // Each bin of integers spans equally many of them, or a flat distribution would look like a comb.
  const double span = (max / mostBins) - (min / mostBins);
  const double width = isFloat(constant.dtype()) ? span : std::floor(span) + 1;
  const auto binOf = [&](double value) {
    return width > 0 ? static_cast<int64_t>(std::min<double>((value - min) / width, mostBins - 1)) : 0;
  };
  Ints histogram(binOf(max) + 1);
  forEachFinite(constant, [&](double value) { ++histogram.at(binOf(value)); });

  Json distribution;
  distribution["min"] = min;
  distribution["max"] = max;
  distribution["mean"] = mean;
  distribution["nonFinite"] = constant.count() - count;
  distribution["binWidth"] = width;
  distribution["histogram"] = histogram;
  return distribution;
}

}  // namespace ferry
