// Image inputs that take raw pixels: 0 to 255 in uint8, and the same less 128 in int8.
#pragma once

#include "eval/pixel_scale.h"
#include "ir/graph.h"
#include "ops/attributes/clamp.h"
#include "ops/attributes/window.h"

namespace ferry {

// Of a tensor with three or four axes, if the first or the last of an image's three has size 1 or 3, but not both.
std::optional<Layout> imageLayoutByShape(const Type& type);

struct ImageInput {
  size_t index;  // among the graph's inputs
  std::optional<Layout> layout;
  PixelScale scale;  // for each channel, or for all if the layout is not known
};

// The inputs of real numbers that `scale` speaks of: the colour images, or else the grey ones, or else the only input.
std::vector<ImageInput> imageInputsOf(const Graph& graph, const PixelScale& scale);

// The real numbers that pixels can become, and zero.
Clamp rangeOfPixels(const PixelScale& scale);

// The element whose stored values are pixels, and whose real ones are those pixels scaled. Its zero point is the mean,
// rounded. Nothing if the channels differ, or if the mean is no pixel value.
std::optional<Element> pixelElement(const PixelScale& scale, DType dtype);

// Whether both the stored and the real values are pixels, so that any scaling is left to the graph.
bool holdsPlainPixels(const Element& element);

// The input gets the `pixelElement`. Where there is none it holds plain pixels, and the graph scales them.
void takePixels(Graph& graph, const ImageInput& image, DType dtype);

// The reverse, for an input that holds plain pixels: it takes scaled ones in float32 instead.
void takeScaledPixels(Graph& graph, const ImageInput& image);

}  // namespace ferry
