#include "passes/quantize/pixels.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "ir/builder.h"
#include "ir/core_ops.h"
#include "ops/conversion.h"
#include "ops/convolution.h"
#include "passes/interface.h"
#include "passes/quantize/ends.h"
#include "passes/quantize/histogram.h"
#include "passes/quantize/weights.h"
#include "rewrite/analysis/layers.h"

namespace ferry {
namespace {

constexpr double brightest = 255;

// An image has three axes, perhaps behind a batch.
int64_t channelAxisOf(const Value* input, Layout layout) {
  return input->rank() - (layout == Layout::ChannelsLast ? 1 : 3);
}

bool fitsOneElement(const PixelScale& scale) {
  return scale.isUniform() && scale.deviation[0] > 0 && scale.mean[0] >= 0 && scale.mean[0] <= brightest;
}

Element plainPixels(DType dtype) { return elementFor(dtype, 0, brightest); }

// A depthwise 1x1 convolution scales each channel in integers and rounds once. An Add and a Mul would round twice.
void scaleInIntegers(Graph& graph, const ImageInput& image, DType dtype, const Element& scaled) {
  const auto channels = std::ssize(image.scale.mean);
  std::vector<double> factors;
  std::vector<double> magnitudes;
  std::vector<double> terms;
  for (int64_t channel = 0; channel < channels; ++channel) {
    factors.push_back(1 / image.scale.deviation[channel]);
    magnitudes.push_back(std::abs(factors.back()));
    terms.push_back(-image.scale.mean[channel] * factors.back());
  }
  const Element signedPixels = plainPixels(DType::Int8);
  const Tensor weights =
      Tensor::ofReals(DType::Float32, {channels, 1, 1, 1}, factors).converted(symmetricInt8(magnitudes, true));
  const std::optional<Constant> bias =
      integerBias(Tensor::ofReals(DType::Float32, {channels}, terms), signedPixels, weights.element());
  if (!bias) badUsage(option("mean"), " is too large for pixels from 0 to 255");

  Value* old = graph.inputs()[image.index];
  Builder b(graph, graph.first());
  Value* input = graph.exchangeInput(image.index, old->type().withElement(plainPixels(dtype)));
  Value* pixels = b.add(Quantize{signedPixels}, {input});
  b.quantizedResults = {scaled};
  const Conv depthwise{.layout = *image.layout, .window = Window::plain(2), .groups = channels};
  Value* result = b.add(depthwise, {pixels, b.constant(weights), b.constant(*bias)});
  graph.replace(old, old->isQuantized() ? result : b.add(Dequantize(), {result}));
}

// The input becomes float32, and the graph applies `scale` to it.
void scaleInFloats(Graph& graph, const ImageInput& image, const PixelScale& scale) {
  setInputElement(graph, image.index, DType::Float32);
  const int64_t axis = channelAxisOf(graph.inputs()[image.index], image.layout.value_or(Layout::ChannelsLast));
  normalizeInput(graph, image.index, axis, scale.mean, scale.deviation);
}

}  // namespace

std::optional<Layout> imageLayoutByShape(const Type& type) {
  if (!type.isRanked() || (type.rank() != 3 && type.rank() != 4)) return std::nullopt;
  const auto couldBeChannels = [&](int64_t axis) { return type.dim(axis) == 1 || type.dim(axis) == 3; };
  if (couldBeChannels(-3) == couldBeChannels(-1)) return std::nullopt;
  return couldBeChannels(-1) ? Layout::ChannelsLast : Layout::ChannelsFirst;
}

std::vector<ImageInput> imageInputsOf(const Graph& graph, const PixelScale& scale) {
  if (!scale.isGiven()) return {};
  std::vector<ImageInput> colour;
  std::vector<ImageInput> grey;
  std::vector<ImageInput> others;
  for (size_t index = 0; index < graph.inputs().size(); ++index) {
    Value* input = graph.inputs()[index];
    if (input->element() != DType::Float32 && !quantizationOfInput(input)) continue;
    std::optional<Layout> layout = imageLayoutOf(input);
    if (!layout) layout = imageLayoutByShape(input->type());
    const int64_t channels = layout ? input->dim(channelAxisOf(input, *layout)).valueOr(0) : 0;
    const ImageInput image{.index = index, .layout = channels > 0 ? layout : std::nullopt};
    if (channels == 3 || channels == 4)
      colour.push_back(image);
    else if (channels == 1)
      grey.push_back(image);
    else if (graph.inputs().size() == 1)
      others.push_back(image);
  }
  std::vector<ImageInput> images = colour.empty() ? joined(grey, others) : colour;
  for (ImageInput& image : images) {
    const Value* input = graph.inputs()[image.index];
    image.scale = scale.forChannels(image.layout ? input->dim(channelAxisOf(input, *image.layout)).value() : 1);
  }
  return images;
}

Clamp rangeOfPixels(const PixelScale& scale) {
  Clamp range{0, 0};
  for (size_t channel = 0; channel < scale.mean.size(); ++channel) {
    const double mean = fitsOneElement(scale) ? std::round(scale.mean[channel]) : scale.mean[channel];
    for (const double pixel : {0.0, brightest}) {
      const double real = (pixel - mean) / scale.deviation[channel];
      range = {std::min(range.min, real), std::max(range.max, real)};
    }
  }
  return range;
}

std::optional<Element> pixelElement(const PixelScale& scale, DType dtype) {
  if (!fitsOneElement(scale)) return std::nullopt;
  const Clamp range = rangeOfPixels(scale);
  return elementFor(dtype, range.min, range.max);
}

bool holdsPlainPixels(const Element& element) {
  return element == plainPixels(DType::UInt8) || element == plainPixels(DType::Int8);
}

void takePixels(Graph& graph, const ImageInput& image, DType dtype) {
  revealInputScale(graph, image.index);
  const Value* input = graph.inputs()[image.index];
  const Element* scaled = quantizationOfInput(input);
  if (const std::optional<Element> element = pixelElement(image.scale, dtype)) {
    setInputElement(graph, image.index, *element);
  } else if (scaled && scaled->dtype == DType::Int8 && image.layout && input->rank() == 4) {
    scaleInIntegers(graph, image, dtype, Element(*scaled));
  } else {
    scaleInFloats(graph, image, image.scale);
    setInputElement(graph, image.index, plainPixels(dtype));
  }
}

void takeScaledPixels(Graph& graph, const ImageInput& image) {
  PixelScale inverse;
  for (size_t channel = 0; channel < image.scale.mean.size(); ++channel) {
    inverse.mean.push_back(-image.scale.mean[channel] / image.scale.deviation[channel]);
    inverse.deviation.push_back(1 / image.scale.deviation[channel]);
  }
  scaleInFloats(graph, image, inverse);
}

}  // namespace ferry
