// Dynamic quantization, and products of integers.
#include <algorithm>
#include <cmath>

#include "formats/onnx/read/quantization.h"
#include "ops/dynamic_range.h"
#include "ops/formulas/scan.h"
#include "ops/indexing.h"
#include "ops/linear.h"
#include "ops/recurrent.h"

namespace ferry::onnx {
namespace {

Values dynamicQuantizeLinear(const Reading& n) {
  n.keep(Keep::Always);
  const Values results = n.b.addAll(DynamicQuantize(), {n[0]});
  return {results[DynamicQuantize::Steps], results[DynamicQuantize::Scale], results[DynamicQuantize::ZeroPoint]};
}

// Null unless these are the steps and the zero point of one DynamicQuantize.
const Node* quantizerOf(const Value* steps, const Value* zeroPoint) {
  const Node* node = steps->producedBy<DynamicQuantize>() ? steps->producer() : nullptr;
  const bool isWhole =
      node && node->output(DynamicQuantize::Steps) == steps && node->output(DynamicQuantize::ZeroPoint) == zeroPoint;
  return isWhole ? node : nullptr;
}

// One factor of a product of integers.
struct Factor {
  Expr stored;
  Value* zeroPoint;
  int64_t zeroPointAxis;
  int64_t summedAxis;

  // Without its zero point, as float32. Weights stay stored in bytes.
  Expr centred(const Dim& begin, const Dim& size) const {
    return dequantized(stored.narrow(summedAxis, begin, size), {stored.builder().scalar(1), zeroPoint, zeroPointAxis});
  }
  Expr centred() const { return centred(0, stored->dim(summedAxis)); }

  int64_t largestMagnitude() const {
    const bool isCentred = !zeroPoint || (zeroPoint->constant() && zeroPoint->constant()->uniformValue() == 0);
    return isCentred && stored->dtype() == DType::Int8 ? 128 : 255;
  }
};

// Few runtimes multiply integer matrices, but float32 holds every integer up to 2^24. So the sum is taken in runs that
// stay below that, and those are added as integers. Each index of the summed axis stands for `taps` terms.
Expr exactProduct(const Reading& n, std::string_view op, const Factor& x, const Factor& y, int64_t taps) {
  n.keep(Keep::Always);
  const int64_t run = (int64_t{1} << 24) / (x.largestMagnitude() * y.largestMagnitude()) / std::max<int64_t>(taps, 1);
  const Dim length = y.stored->dim(y.summedAxis);
  if (length.upperBound() <= run) return respellAs(op, n, {x.centred(), y.centred()}).cast(DType::Int32);
  if (!length.isStatic() || run == 0 || n.integer("group", 1) != 1)
    return respellAs(op, n, {x.centred().cast(DType::Int32), y.centred().cast(DType::Int32)});
  Expr sum = filled(n.b, {}, 0, DType::Int32);
  for (int64_t begin = 0; begin < length.value(); begin += run) {
    const Dim size = min(length - begin, run);
    sum = respellAs(op, n, {x.centred(begin, size), y.centred(begin, size)}).cast(DType::Int32) + sum;
  }
  return sum;
}

Expr integerProduct(const Reading& n, std::string_view op, const Factor& x, const Factor& y, int64_t taps) {
  const Expr sums = exactProduct(n, op, x, y, taps);
  const Node* quantizer = quantizerOf(x.stored, x.zeroPoint);
  if (!quantizer || !y.stored->constant()) return sums;
  const Expr product = respellAs(op, n, {quantizer->output(DynamicQuantize::Rounded), y.centred()});
  return sums.apply(ScaledSums(), {quantizer->output(DynamicQuantize::Scale), product});
}

Expr matMulInteger(const Reading& n) {
  const int64_t rows = n[1]->rank() == 1 ? 0 : -2;
  return integerProduct(n, "MatMul", {n[0], givenOrNull(n, 2), -2, -1}, {n[1], givenOrNull(n, 3), -1, rows}, 1);
}

Expr convInteger(const Reading& n) {
  const int64_t taps = elementCount(part(n[1]->shape(), std::min<int64_t>(2, n[1]->rank()), n[1]->rank())).value();
  return integerProduct(n, "Conv", {n[0], givenOrNull(n, 2), 0, 1}, {n[1], givenOrNull(n, 3), 0, 1}, taps);
}

Expr realProduct(const Reading& n, const Expr& x, const Linear& weights, size_t bias) {
  n.keep(Keep::Always);
  const Expr y = respellAs("MatMul", n, {x, dequantized(n[1], weights)});
  return n.hasData(bias) ? y + n[bias] : y;
}

Expr matMulIntegerToFloat(const Reading& n) {
  const Linear input{n[2], givenOrNull(n, 4), -2};
  const Node* quantizer = quantizerOf(n[0], input.zeroPoint);
  const bool isRounded = quantizer && quantizer->output(DynamicQuantize::Scale) == input.scale;
  const Expr x = isRounded ? Expr(n.b, quantizer->output(DynamicQuantize::Rounded)) : dequantized(n[0], input);
  return realProduct(n, x, {n[3], givenOrNull(n, 5), -1}, 6);
}

Expr dynamicQuantizeMatMul(const Reading& n) { return realProduct(n, roundedToBytes(n[0]), linearAt(n, 2, -1), 4); }

// One direction of a DynamicQuantizeLSTM, which rounds its input, and its hidden state at each step. Gives the last
// hidden and cell states, then every hidden state.
Values roundingLstm(const Reading& n, int64_t direction, bool isReversed) {
  const auto own = [&](size_t index) { return n[index].narrow(0, direction, 1).squeeze({0}); };
  const auto weights = [&](size_t index, size_t scale) {
    return dequantized(own(index), {own(scale), own(scale + 1), 1});
  };
  const Expr recurrent = weights(2, 10);
  const Dim size = recurrent->dim(0);
  Expr projected = roundedToBytes(n[0]).apply(MatMul(), {weights(1, 8)});
  if (n.hasData(3)) projected = projected + own(3).reshape({2, -1}).reduce(Reduce::Sum, {0}, false);
  const Shape state{n[0]->dim(1), size};
  const auto initial = [&](size_t index) { return n.hasData(index) ? own(index) : filled(n.b, state, 0); };

  const auto step = [&](Builder& b, Value* index, const Values& states) -> Values {
    const Expr sums =
        rowAt(b, projected, index).squeeze({0}) + roundedToBytes({b, states[0]}).apply(MatMul(), {recurrent});
    const auto gate = [&](int64_t position, Unary::Kind kind) {
      return sums.narrow(1, size * position, size).unary(kind);
    };
    const Expr cell = gate(2, Unary::Sigmoid) * Expr(b, states[1]) + gate(0, Unary::Sigmoid) * gate(3, Unary::Tanh);
    const Expr hidden = gate(1, Unary::Sigmoid) * cell.unary(Unary::Tanh);
    if (!n.hasData(4)) return {hidden, cell, hidden.unsqueeze({0})};
    const Expr isRunning = Expr(b, n[4]).unsqueeze({1}).binary(Binary::Greater, index);
    return {isRunning.select(hidden, states[0]), isRunning.select(cell, states[1]),
            isRunning.select(hidden, hidden.like(0)).unsqueeze({0})};
  };
  const Scan scan{.steps = n[0]->dim(0),
                  .isReversed = isReversed,
                  .mostUnrolled = 1,
                  .rows = {Type(DType::Float32, joined({1}, state))}};
  return addScan(n.b, scan, {initial(5), initial(6)}, step);
}

Values dynamicQuantizeLstm(const Reading& n) {
  n.refuseInputs({7});
  n.refuseFlags({"input_forget"});
  if (n.has("clip") || n.has("activation_alpha")) unsupported("it clips, or has activations with parameters");
  const std::vector<std::string> activations = n.strings("activations");
  for (size_t i = 0; i < activations.size(); ++i)
    if (activations[i] != (i % 3 == 0 ? "Sigmoid" : "Tanh")) unsupported("it has the activations ", activations);
  n.keep(Keep::Always);
  const auto direction = n.choice<Recurrent::Direction>("direction", {"forward", "reverse", "bidirectional"});
  std::vector<Values> passes{roundingLstm(n, 0, direction == Recurrent::Direction::Reverse)};
  if (direction == Recurrent::Direction::Both) passes.push_back(roundingLstm(n, 1, true));
  const auto gathered = [&](size_t slot, int64_t axis) {
    Values parts;
    for (const Values& pass : passes) parts.push_back(pass[slot]);
    return stack(n.b, parts, axis);
  };
  return {gathered(2, 1), gathered(0, 0), gathered(1, 0)};
}

}  // namespace

Respellings integerRespellings() {
  static const Respelling rows[] = {
      {"ConvInteger", convInteger},
      {"DynamicQuantizeLinear", dynamicQuantizeLinear},
      {"MatMulInteger", matMulInteger},
      {"com.microsoft.DynamicQuantizeLSTM", dynamicQuantizeLstm},
      {"com.microsoft.DynamicQuantizeMatMul", dynamicQuantizeMatMul},
      {"com.microsoft.MatMulIntegerToFloat", matMulIntegerToFloat},
  };
  return rows;
}

}  // namespace ferry::onnx
