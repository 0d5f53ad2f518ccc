// The ops of quantization-aware training round to a grid and stay in float. Each becomes a Quantize and a Dequantize.
#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/words.h"
#include "formats/tensorflow/ops/table.h"
#include "ir/core_ops.h"
#include "ops/conversion.h"
#include "rewrite/analysis/exactness.h"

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

Ranges rangesIn(const Reading& n) {
  if (n.inputCount() < 3) {
    const bool isOld = n.has("input_min");
    return {{n.real(isOld ? "input_min" : "min", -6), n.real(isOld ? "input_max" : "max", 6)}};
  }
  const std::vector<double> lows = n.reals(1);
  const std::vector<double> highs = n.reals(2);
  if (lows.size() != highs.size()) invalid("it has ", lows.size(), " minima and ", highs.size(), " maxima");
  Ranges ranges;
  for (size_t i = 0; i < lows.size(); ++i) ranges.emplace_back(lows[i], highs[i]);
  return ranges;
}

// One number for the whole of x, or one for each index along `axis`.
Expr alongAxisOf(const Expr& x, const std::vector<double>& numbers, int64_t axis) {
  const Expr vector(x.builder(), x.builder().constant(Tensor::ofReals(x->dtype(), {std::ssize(numbers)}, numbers)));
  return numbers.size() == 1 ? vector.reshape({}) : vector.alongAxis(axis, x->rank());
}

// Quantize rounds halves to even, and TensorFlow rounds them up. That takes steps of its own, which would keep the op
// in front from becoming an integer op. So they are left out where that op's own rounding decides the halves anyway.
bool needsExactHalves(const Reading& n) {
  if (n.options.quantizes) return false;
  const Value* x = n[0];
  const Node* producer = x->producer();
  if (!producer || producer->is<Dequantize>()) return true;
  const auto isOnGrid = [](const Value* operand) { return operand->producedBy<Dequantize>() != nullptr; };
  return !isNoisy(x) && std::ranges::none_of(producer->inputs(), isOnGrid);
}

// The range is shifted until zero lies on the grid.
Expr fakeQuantize(const Reading& n) {
  const bool isNarrow = n.flag("narrow_range");
  Grid grid(n.integer("num_bits", 8), isNarrow);
  const auto steps = static_cast<float>(grid.highest - grid.lowest);
  const float first = isNarrow ? 1 : 0;
  std::vector<double> starts;
  std::vector<double> inverses;
  std::vector<double> zeros;
  for (const auto& [low, high] : rangesIn(n)) {
    const float scale = (high - low) / steps;
    const bool isEmpty = !(scale > 0 && std::isfinite(scale));
    const float zero = isEmpty ? 0 : std::round(std::clamp(first - (low / scale), first, first + steps)) - first;
    grid.add(scale, isEmpty ? 0 : grid.lowest + static_cast<int64_t>(zero));
    starts.push_back(isEmpty ? 0 : -zero * scale);
    inverses.push_back(isEmpty ? 0 : steps / (high - low));
    zeros.push_back(zero);
  }
  const Expr x = n[0];
  if (grid.parameters.isPerAxis()) grid.parameters.axis = x->rank() - 1;
  if (!needsExactHalves(n)) return grid.rounded(x);
  // These are TensorFlow's own float32 steps, which also decide the numbers that are all but halves.
  const auto each = [&](const std::vector<double>& numbers) { return alongAxisOf(x, numbers, grid.parameters.axis); };
  const Expr position = (x - each(starts)) * each(inverses) - each(zeros);
  return grid.rounded((position + 0.5).unary(Unary::Floor) * each(grid.parameters.scales));
}

// The node with its input's own minimum and maximum as its range, which only a constant input allows.
Reading withMeasuredRange(const Reading& n, int64_t axis) {
  if (!n[0]->constant()) unsupported("it finds its range anew at each run");
  Ints others = sequence(0, n[0]->rank());
  std::erase(others, axis);
  return n.with({n[0], n[0].reduce(Reduce::Min, others), n[0].reduce(Reduce::Max, others)});
}

// Zero stays in the middle of the grid, or at its start if it is unsigned.
Expr quantizeSymmetrically(const Reading& n) {
  const bool isSigned = n.flag("signed_input", true);
  const bool hasBitsOperand = n.has(3);
  Grid grid(n.integer({"num_bits", 3}, 8), n.flag("narrow_range") && isSigned);
  const int64_t axis = n.integer("axis", -1);
  const int64_t zero = isSigned ? 0 : grid.lowest;
  for (const auto& [low, high] : rangesIn(n.flag("range_given", hasBitsOperand) ? n : withMeasuredRange(n, axis))) {
    const float fromLow = isSigned ? low / static_cast<float>(grid.lowest) : 0;
    grid.add(std::max(fromLow, high / static_cast<float>(grid.highest - zero)), zero);
  }
  if (grid.parameters.isPerAxis()) grid.parameters.axis = resolveAxis(axis, n[0]->rank());
  const bool roundsHalvesUp = n.choice<bool>("round_mode", {"HALF_TO_EVEN", "HALF_UP"});
  if (!roundsHalvesUp || !needsExactHalves(n)) return grid.rounded(n[0]);
  const Expr scales = alongAxisOf(n[0], grid.parameters.scales, grid.parameters.axis);
  return grid.rounded((n[0] / scales + 0.5).unary(Unary::Floor) * scales);
}

// Graph transforms store weights this way, with a range that need not hold zero exactly.
Expr dequantize(const Reading& n) {
  const Ranges ranges = rangesIn(n);
  if (ranges.size() != 1) unsupported("it has a range for each channel");
  const auto [low, high] = ranges[0];
  const double lowest = lowestOf(n[0]->dtype());
  const double highest = highestOf(n[0]->dtype());
  const Expr stored = n[0].cast(DType::Float32);
  const std::string mode = n.string("mode", "MIN_COMBINED");
  if (!hasWord("MIN_COMBINED MIN_FIRST SCALED", mode)) invalid("its mode is ", mode);
  if (mode == "SCALED") {
    const double fromLow = lowest == 0 ? 0 : low / (lowest + (n.flag("narrow_range") ? 1 : 0));
    return (stored * std::max(fromLow, high / highest)).cast(n.dtype("dtype"));
  }
  const double scale = (high - low) / (highest - lowest);
  const double start = mode == "MIN_FIRST" && scale != 0 ? std::round(low / scale) * scale : low;
  return ((stored - lowest) * scale + start).cast(n.dtype("dtype"));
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
