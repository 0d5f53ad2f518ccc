// Fourier transforms, and the windows and filters that go with them.
#include <numbers>

#include "formats/onnx/read/reading.h"
#include "ops/formulas/fourier.h"

namespace ferry::onnx {
namespace {

Expr fourier(const Reading& n) {
  const int64_t rank = n[0]->rank();
  const int64_t listed = n.integer({"axis", 2}, n.opset < 20 ? 1 : -2);
  const int64_t axis = resolveAxis(resolveAxis(listed, rank), rank - 1);
  const bool isOneSided = n.flag("onesided");
  if (isOneSided && n.flag("inverse")) {
    const Dim length = n.hasData(1) ? n.extent(1) : (n[0]->dim(axis) - 1) * 2;
    return inverseRealDft(n.b, partsOf(n[0]), axis, length).unsqueeze({-1});
  }
  const Dim length = n.hasData(1) ? n.extent(1) : n[0]->dim(axis);
  const Dim bins = isOneSided ? floorDiv(length, 2) + 1 : length;
  return joinParts(n.b, dft(n.b, partsOf(n[0]), axis, length, bins, n.flag("inverse")));
}

Expr shortTimeFourier(const Reading& n) {
  // ONNX's shape inference takes a missing `onesided` for 0, so the checker would reject the original node.
  if (!n.has("onesided")) n.keep(Keep::Never);
  const Dim step = n.extent(1);
  const bool hasOnlyLength = n.hasData(3) && !n.hasData(2);
  const Dim length = hasOnlyLength ? n.extent(3) : n[2]->dim(0);
  const Complex signal = n[0]->rank() == 2 ? Complex{n[0]} : partsOf(n[0]);
  const Dim bins = n.flag("onesided", true) ? floorDiv(length, 2) + 1 : length;
  return joinParts(n.b, stft(n.b, signal, n.hasData(2) ? n.optional(2) : nullptr, length, step, bins));
}

// a0 - a1 cos(angle) + a2 cos(2 angle)
Expr cosineWindow(const Reading& n, double a0, double a1, double a2 = 0) {
  const Dim size = n.extent(0);
  const Expr period = sizeScalar(n.b, n.flag("periodic", true) ? size : size - 1, DType::Float32);
  const Expr angles = iota(n.b, size).cast(DType::Float32) * (2 * std::numbers::pi) / period;
  Expr window = a0 - angles.unary(Unary::Cos) * a1;
  if (a2 != 0) window = window + (angles * 2).unary(Unary::Cos) * a2;
  return window.cast(n.dtype("output_datatype", DType::Float32));
}

// Triangles whose corners are the frequency bins at even steps of the mel scale.
Expr melWeights(const Reading& n) {
  const auto scalar = [&](size_t index) { return n[index].reshape({}).cast(DType::Float32); };
  const auto logarithm = [&](size_t index) { return (scalar(index) / 700 + 1).unary(Unary::Log); };
  const Dim bands = n.extent(0);
  const Expr step = (logarithm(4) - logarithm(3)) / (scalar(0) + 2);
  const Expr hertz = ((iota(n.b, bands + 2).cast(DType::Float32) * step + logarithm(3)).unary(Unary::Exp) - 1) * 700;
  const Expr corners = ((scalar(1) + 1) * hertz / scalar(2)).unary(Unary::Floor);
  const Expr bins = iota(n.b, floorDiv(n.extent(1), 2) + 1).cast(DType::Float32).unsqueeze({1});
  const Expr peaks = corners.narrow(0, 1, bands);
  const Expr rising = (peaks - bins) / (peaks - corners.narrow(0, 0, bands)).clip({.min = 1});
  const Expr falling = (bins - peaks) / (corners.narrow(0, 2, bands) - peaks).clip({.min = 1});
  return (1 - rising.binary(Binary::Max, falling)).clip(Clamp::relu()).cast(n.dtype("output_datatype", DType::Float32));
}

}  // namespace

Respellings signalRespellings() {
  static const Respelling rows[] = {
      {"BlackmanWindow", [](const Reading& n) { return cosineWindow(n, 0.42, 0.5, 0.08); }},
      {"DFT", fourier},
      {"HammingWindow", [](const Reading& n) { return cosineWindow(n, 25.0 / 46, 21.0 / 46); }},
      {"HannWindow", [](const Reading& n) { return cosineWindow(n, 0.5, 0.5); }},
      {"MelWeightMatrix", melWeights},
      {"STFT", shortTimeFourier},
  };
  return rows;
}

}  // namespace ferry::onnx
