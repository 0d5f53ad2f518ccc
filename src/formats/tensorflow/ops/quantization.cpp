// The ops of quantization-aware training round to a grid and stay in float. Each becomes a Quantize and a Dequantize.
#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "formats/tensorflow/ops/table.h"
#include "ir/core_ops.h"
#include "ops/conversion.h"

namespace ferry::tensorflow {
namespace {

// The integers from `lowest` to `highest`, in the signed form that `dtype` stores.
struct Grid {
  Grid(int64_t bits, bool isNarrow) : dtype(bits <= 8 ? DType::Int8 : DType::Int16) {
    if (bits < 2 || bits > 16) unsupported("it rounds to ", bits, " bits");
    highest = (int64_t{1} << (bits - 1)) - 1;
    lowest = -highest - (isNarrow ? 0 : 1);
  }

  void add(float scale, int64_t zeroPoint) {
    // An empty range leaves only zero, which any tiny scale gives too.
    parameters.scales.push_back(scale > 0 ? scale : 1e-30F);
    parameters.zeroPoints.push_back(zeroPoint);
  }

  Expr bound(const Expr& x, int64_t end) const {
    const Ints shape{std::ssize(parameters.scales)};
    const Element element(dtype, {parameters.scales, parameters.zeroPoints});
    const Expr ends(x.builder(), x.builder().constant(Tensor::ofInts(element, shape, {end}).converted(DType::Float32)));
    return parameters.isPerAxis() ? ends.alongAxis(parameters.axis, x->rank()) : ends.reshape({});
  }

  Expr rounded(const Expr& input) const {
    Expr x = input.cast(DType::Float32);
    if (static_cast<double>(lowest) > lowestOf(dtype)) x = x.binary(Binary::Max, bound(x, lowest));
    if (static_cast<double>(highest) < highestOf(dtype)) x = x.binary(Binary::Min, bound(x, highest));
    return x.apply(Quantize{{dtype, parameters}}).apply(Dequantize()).cast(input->dtype());
  }

  DType dtype;
  int64_t lowest;
  int64_t highest;
  Quantization parameters;
};

using Ranges = std::vector<std::pair<float, float>>;

Ranges rangesIn(const Call& c) {
  if (c.count() < 3) {
    const bool isOld = c.attributes.has("input_min");
    return {{c.attributes.real(isOld ? "input_min" : "min", -6), c.attributes.real(isOld ? "input_max" : "max", 6)}};
  }
  const std::vector<double> lows = c.constant(1).reals();
  const std::vector<double> highs = c.constant(2).reals();
  if (lows.size() != highs.size()) invalid("it has ", lows.size(), " minima and ", highs.size(), " maxima");
  Ranges ranges;
  for (size_t i = 0; i < lows.size(); ++i) ranges.emplace_back(lows[i], highs[i]);
  return ranges;
}

// The range is shifted until zero lies on the grid.
Outputs fakeQuantize(const Call& c) {
  const bool isNarrow = c.attributes.flag("narrow_range");
  Grid grid(c.attributes.integer("num_bits", 8), isNarrow);
  const auto steps = static_cast<float>(grid.highest - grid.lowest);
  const float first = isNarrow ? 1 : 0;
  for (const auto& [low, high] : rangesIn(c)) {
    const float scale = (high - low) / steps;
    const float zero = scale > 0 ? std::round(std::clamp(first - (low / scale), first, first + steps)) - first : 0;
    grid.add(scale, scale > 0 && std::isfinite(zero) ? grid.lowest + static_cast<int64_t>(zero) : 0);
  }
  if (grid.parameters.isPerAxis()) grid.parameters.axis = c[0]->rank() - 1;
  return grid.rounded(c[0]);
}

// The range of constant weights is as good as a given one.
Call withMeasuredRange(Call c, int64_t axis) {
  if (!c[0]->constant()) unsupported("it finds its range anew at each run");
  Ints others = sequence(0, c[0]->rank());
  std::erase(others, axis);
  c.inputs = {c[0], c[0].reduce(Reduce::Min, others), c[0].reduce(Reduce::Max, others)};
  return c;
}

// Zero stays in the middle of the grid, or at its start if it is unsigned.
Outputs quantizeSymmetrically(const Call& c) {
  const Attributes& a = c.attributes;
  const bool isSigned = a.flag("signed_input", true);
  const bool hasBitsOperand = c.count() > 3;
  Grid grid(hasBitsOperand ? c.integer(3) : a.integer("num_bits", 8), isSigned && a.flag("narrow_range"));
  const int64_t axis = a.integer("axis", -1);
  const int64_t zero = isSigned ? 0 : grid.lowest;
  for (const auto& [low, high] : rangesIn(a.flag("range_given", hasBitsOperand) ? c : withMeasuredRange(c, axis))) {
    const float fromLow = isSigned ? low / static_cast<float>(grid.lowest) : 0;
    grid.add(std::max(fromLow, high / static_cast<float>(grid.highest - zero)), zero);
  }
  if (grid.parameters.isPerAxis()) grid.parameters.axis = resolveAxis(axis, c[0]->rank());
  return grid.rounded(c[0]);
}

// Graph transforms store weights this way, with a range that need not hold zero exactly.
Outputs dequantize(const Call& c) {
  const Ranges ranges = rangesIn(c);
  if (ranges.size() != 1) unsupported("it has a range for each channel");
  const auto [low, high] = ranges[0];
  const double lowest = lowestOf(c[0]->dtype());
  const double highest = highestOf(c[0]->dtype());
  const Expr stored = c[0].cast(DType::Float32);
  const std::string mode = c.attributes.string("mode", "MIN_COMBINED");
  if (mode == "SCALED") {
    const double fromLow = lowest == 0 ? 0 : low / (lowest + (c.attributes.flag("narrow_range") ? 1 : 0));
    return (stored * std::max(fromLow, high / highest)).cast(c.attributes.dtype("dtype"));
  }
  const double scale = (high - low) / (highest - lowest);
  const double start = mode == "MIN_FIRST" && scale != 0 ? std::round(low / scale) * scale : low;
  return ((stored - lowest) * scale + start).cast(c.attributes.dtype("dtype"));
}

constexpr OpRow rows[] = {
    {"FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel", fakeQuantize},
    {"QuantizeAndDequantize QuantizeAndDequantizeV2 QuantizeAndDequantizeV3 QuantizeAndDequantizeV4",
     quantizeSymmetrically},
    {"Dequantize", dequantize},
};

}  // namespace

OpRows quantizationRows() { return rows; }

}  // namespace ferry::tensorflow
