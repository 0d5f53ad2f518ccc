// Layers that turn sound into spectra over time.
#include <cmath>
#include <numbers>

#include "base/error.h"
#include "formats/keras/layers/table.h"
#include "ops/checks/layers.h"
#include "ops/indexing.h"
#include "ops/linear.h"
#include "ops/spectrum.h"

namespace ferry::keras {
namespace {

enum class Mode : uint8_t { Log, Magnitude, Density, Real, Imaginary, Angle, Both };

// Each channel is a signal of its own, and the transform is in the weights. Gives [signals, frames, frequencies].
Expr spectraOf(const Reading& n, const Expr& signals) {
  const int64_t length = n.integer("frame_length");
  Window window = Window::plain(1);
  window.strides = n.perAxis("frame_step", 1, {length / 2});
  window.same = n.choice<bool>("padding", {"valid", "same"});
  const auto half = [&](const char* name) { return convolved(signals, n.weight(name), Layout::ChannelsLast, window); };
  const Mode mode = n.choice<Mode>("mode", {"log", "magnitude", "psd", "real", "imag", "angle", "stft"});
  if (mode == Mode::Real) return half("real_kernel");
  if (mode == Mode::Imaginary) return half("imag_kernel");

  const Expr real = half("real_kernel");
  const Expr imaginary = half("imag_kernel");
  if (mode == Mode::Angle) return n.tensorflow("Atan2", imaginary, {real});
  if (mode == Mode::Both) return concat(n.b, {real, imaginary}, -1);
  const Expr power = real * real + imaginary * imaginary;
  if (mode == Mode::Density) return power + power.slice({{2, 1, -1}}).pad({0, 0, 1}, {0, 0, 1});
  const Expr magnitude = power.clip({.min = 1e-7}).unary(Unary::Sqrt);
  return mode == Mode::Log ? magnitude.unary(Unary::Log) : magnitude;
}

Expr shortTimeTransform(const Reading& n) {
  n.attributes.excuse("fft_length window periodic scaling");
  checkRank("input", n.x()->type(), 3);
  const Expr x = n.floats().transpose(layoutChange(n.layout(), Layout::ChannelsFirst, 3));
  const Expr spectra = spectraOf(n, x.reshape({x->dim(0) * x->dim(1), x->dim(2), 1}));
  const Expr images = spectra.reshape({x->dim(0), x->dim(1), spectra->dim(1), spectra->dim(2)});
  if (n.flag("expand_dims")) return images.transpose(layoutChange(Layout::ChannelsFirst, n.layout(), 4));
  const Expr rows = images.transpose({0, 2, 1, 3}).reshape({x->dim(0), spectra->dim(1), x->dim(1) * spectra->dim(2)});
  return rows.transpose(layoutChange(Layout::ChannelsLast, n.layout(), 3));
}

// As in tf.signal, where only a window of even length is periodic. It lies in the middle of a frame.
Expr taperOf(const Reading& n, int64_t frameLength) {
  const int64_t length = n.integer("sequence_length", frameLength);
  if (length < 2 || length > frameLength) invalid("its sequence_length is ", length);
  if (!n.find("window")) return filled(n.b, {frameLength}, 1, n.dtype());
  const double mean = n.choice<bool>("window", {"hann", "hamming"}) ? 0.54 : 0.5;
  const Expr angles =
      iota(n.b, length, n.dtype()) * (2 * std::numbers::pi / static_cast<double>(length - (length % 2)));
  const int64_t before = (frameLength - length) / 2;
  return (mean - angles.unary(Unary::Cos) * (1 - mean)).pad({before}, {frameLength - length - before});
}

// Triangles that are evenly spaced in mels: [bands, frequencies].
Expr melFilters(const Reading& n, int64_t frequencies) {
  const auto melsOf = [](const Expr& hertz) { return (hertz / 700 + 1).unary(Unary::Log); };
  const double nyquist = n.real("sampling_rate") / 2;
  const int64_t bands = n.perAxis("num_mel_bins", 1)[0];
  const Expr mels = melsOf(iota(n.b, frequencies, n.dtype()) * (nyquist / static_cast<double>(frequencies - 1)));
  const Expr lowest = melsOf(mels.like(n.real("min_freq")));
  const Expr spacing = (melsOf(mels.like(n.real("max_freq"))) - lowest) / (bands + 1);
  const Expr distances = (mels - lowest) / spacing - (iota(n.b, bands, n.dtype()).unsqueeze({1}) + 1);
  return (1 - distances.unary(Unary::Abs)).clip(Clamp::relu());
}

// The floor follows the loudest band of the whole batch.
Expr decibels(const Reading& n, const Expr& power) {
  const auto level = [&](const Expr& x) {
    return x.clip({.min = n.real("min_power")}).unary(Unary::Log) * (10 / std::numbers::ln10);
  };
  const Expr levels = level(power) - level(power.like(std::abs(n.real("ref_power"))));
  return levels.binary(Binary::Max, levels.reduce(Reduce::Max, sequence(0, levels->rank())) - n.real("top_db"));
}

Expr melSpectrogram(const Reading& n) {
  n.attributes.excuse("min_power ref_power top_db");
  checkRank("input", n.x()->type(), 2);
  const int64_t length = n.perAxis("fft_length", 1)[0];
  Window framing = Window::plain(1);
  framing.strides = n.perAxis("sequence_stride", 1);
  framing.check({length});
  const Expr taper = taperOf(n, length);
  const Expr x = n.floats().pad({0, length / 2}, {0, length / 2}, Pad::Mode::Reflect);
  const Expr starts = iota(n.b, framing.count(0, x->dim(1), length)) * framing.strides[0];
  const Expr frames = x.apply(Gather{1}, {starts.unsqueeze({1}) + iota(n.b, length)});
  const Expr power = (frames * taper).apply(Spectrum{length}).unary(Unary::Square).reduce(Reduce::Sum, {-1}, false);
  const Expr bands = power.binary(Binary::Pow, n.real("mag_exp") / 2).apply(Dense(), {melFilters(n, (length / 2) + 1)});
  return (n.flag("power_to_db") ? decibels(n, bands) : bands).transpose({0, 2, 1});
}

constexpr WeightRow kernels[] = {
    {"real_kernel", [](const Layer& layer) { return !layer.says("mode", "imag"); }},
    {"imag_kernel", [](const Layer& layer) { return !layer.says("mode", "real"); }},
};

constexpr Row rows[] = {
    {.names = "STFTSpectrogram", .read = shortTimeTransform, .weights = kernels},
    {"MelSpectrogram", melSpectrogram},
};

}  // namespace

Rows spectrogramRows() { return rows; }

}  // namespace ferry::keras
