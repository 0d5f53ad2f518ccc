// The front end of TensorFlow's speech models.
#include <bit>
#include <cmath>
#include <numbers>

#include "base/error.h"
#include "formats/tensorflow/ops/table.h"
#include "ops/formulas/fourier.h"
#include "ops/indexing.h"
#include "ops/linear.h"
#include "ops/spectrum.h"

namespace ferry::tensorflow {
namespace {

constexpr double pi = std::numbers::pi;

int64_t countIn(const Reading& n, std::string_view name, std::optional<int64_t> fallback = {}) {
  constexpr int64_t most = 1 << 20;
  const int64_t count = n.integer(name, fallback);
  if (count < 1 || count > most) invalid("its ", name, " is ", count);
  return count;
}

// From [samples, channels] to [channels, frames, bins]. Frames get a Hann window, and zeros up to a power of two.
Expr spectrogram(const Reading& n) {
  const int64_t width = countIn(n, "window_size");
  const int64_t stride = countIn(n, "stride");
  const Dim frames = max(floorDiv(n[0]->dim(0) - width, stride) + 1, 0);
  const Expr samples = (iota(n.b, frames) * stride).unsqueeze({1}) + iota(n.b, width);
  const Expr window =
      0.5 -
      (iota(n.b, width, DType::Int32).cast(DType::Float64) * (2 * pi / static_cast<double>(width))).unary(Unary::Cos) *
          0.5;
  const Expr framed = n[0].transpose({1, 0}).apply(Gather{1}, {samples}) * window.cast(n[0]->dtype());
  const auto length = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(width)));
  const Complex spectrum = partsOf(framed.apply(Spectrum{length}));
  const Expr power = Expr(n.b, spectrum.real).unary(Unary::Square) + Expr(n.b, spectrum.imaginary).unary(Unary::Square);
  return n.flag("magnitude_squared") ? power : power.unary(Unary::Sqrt);
}

// [bands, bins]: triangles that are evenly spaced in mel, each reaching to the centres of its neighbours.
// The sample rate is often an input, since it comes from a WAV decoder at which the model is cut.
Expr melFilters(const Reading& n, int64_t bands, int64_t bins) {
  constexpr double breakFrequency = 700;
  const double lowest = n.real("lower_frequency_limit", 20);
  const double highest = n.real("upper_frequency_limit", 4000);
  if (!(lowest >= 0 && highest > lowest)) invalid("its frequencies go from ", lowest, " to ", highest);
  if (bins < 2) invalid("its spectrogram has fewer than 2 bins");
  const DType dtype = n[1]->constant() ? DType::Float64 : DType::Float32;
  const Expr binWidth = n[1].reshape({}).cast(dtype) / (2 * (bins - 1));
  if (binWidth->constant() && !(highest < binWidth->constant()->reals()[0] * static_cast<double>(bins)))
    invalid("its upper_frequency_limit is above half of the sample rate");

  const double start = std::log1p(lowest / breakFrequency);
  const double spacing = (std::log1p(highest / breakFrequency) - start) / static_cast<double>(bands + 1);
  const Expr bin = iota(n.b, bins).cast(dtype);
  const Expr position = ((bin * binWidth / breakFrequency + 1).unary(Unary::Log) - start) / spacing;
  const Expr centres = (iota(n.b, bands) + 1).cast(dtype).unsqueeze({1});
  const Expr triangles = (1 - (position - centres).unary(Unary::Abs)).clip(Clamp::relu());
  // As in HTK, the bin that is nearest to the lowest frequency is left out.
  const Expr isUsed = bin.binary(Binary::Greater, lowest / binWidth + 0.5);
  return (triangles * isUsed.cast(dtype)).cast(n[0]->dtype());
}

// [coefficients, bands] of the DCT-II.
Expr cosines(Builder& b, int64_t coefficients, int64_t bands) {
  const auto count = static_cast<double>(bands);
  const Expr angles = (iota(b, bands).cast(DType::Float64) + 0.5) * (pi / count);
  return (iota(b, coefficients).cast(DType::Float64).unsqueeze({1}) * angles).unary(Unary::Cos) * std::sqrt(2 / count);
}

// (squared magnitudes, sample rate)
Expr cepstrum(const Reading& n) {
  constexpr double leastEnergy = 1e-12;
  const int64_t bands = countIn(n, "filterbank_channel_count", 40);
  const int64_t coefficients = countIn(n, "dct_coefficient_count", 13);
  const Expr energies = n[0].unary(Unary::Sqrt).apply(Dense(), {melFilters(n, bands, n[0]->dim(-1).value())});
  const Expr logarithms = energies.binary(Binary::Max, leastEnergy).unary(Unary::Log);
  return logarithms.apply(Dense(), {cosines(n.b, coefficients, bands).cast(n[0]->dtype())});
}

constexpr OpRow rows[] = {
    {"AudioSpectrogram", spectrogram},
    {"Mfcc", cepstrum},
};

}  // namespace

OpRows audioRows() { return rows; }

}  // namespace ferry::tensorflow
