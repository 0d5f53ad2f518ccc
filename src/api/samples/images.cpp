#include "api/samples/images.h"

#include <algorithm>
#include <cmath>

#include "api/samples/codecs.h"
#include "api/samples/orientation.h"
#include "base/error.h"
#include "passes/quantize/pixels.h"

namespace ferry {
namespace {

Layout layoutOf(const ModelInput& input) {
  const std::optional<Layout> layout = input.imageLayout ? input.imageLayout : imageLayoutByShape(input.type);
  if (!layout)
    badUsage("input ", input.name, " is ", input.type,
             ", which does not show where its channels are; give arrays instead");
  return *layout;
}

// float32 [height, width, channels] as the input's element.
Tensor scaled(const Tensor& image, const ModelInput& input, const PixelScale& pixels, bool isDeep) {
  const Element& element = input.type.element;
  const bool isRaw = !pixels.isGiven();
  const bool holdsBytes = isInteger(element.dtype) && highestOf(element.dtype) >= 255;
  const bool takesPixels = element.isQuantized() ? element.dtype == DType::UInt8 : holdsBytes;
  if (isRaw && !takesPixels)
    badUsage("say how input ", input.name, " scales its pixels, with ", option("mean"), " and ", option("std"), ": ",
             option("mean", "0"), " ", option("std", "255"), " gives 0 to 1");

  const int64_t channels = image.shape().back();
  const auto [means, deviations] = pixels.forChannels(channels);
  const bool rounds = isInteger(element.dtype) && (isRaw || !element.isQuantized());
  const double depth = isDeep && isRaw && element == DType::UInt16 ? 65535. / 255 : 1;
  std::vector<double> values = image.reals();
  for (size_t i = 0; i < values.size(); ++i) {
    const double value = ((values[i] * depth) - means[i % channels]) / deviations[i % channels];
    values[i] = rounds ? std::nearbyint(value) : value;
  }
  const Tensor reals = Tensor::ofReals(DType::Float32, image.shape(), values);
  return isRaw ? reals.converted(element.dtype).relabelled(element, image.shape()) : reals.converted(element);
}

}  // namespace

Tensor imageFor(const ModelInput& input, const SourcePtr& file, const PixelScale& pixels) {
  const Ints declared = input.type.isRanked() ? sizesOr(input.type.shape(), -1) : Ints();
  if (declared.size() != 3 && declared.size() != 4)
    badUsage("input ", input.name, " is ", input.type, ", and an image needs 3 or 4 axes");
  Ints shape(declared.end() - 3, declared.end());
  const Ints order = layoutOf(input) == Layout::ChannelsLast ? Ints{0, 1, 2} : Ints{2, 0, 1};
  shape = permuted(shape, inverse(order));
  if (!contains({-1, 1, 3, 4}, shape[2]))
    badUsage("input ", input.name, " has ", shape[2], " channels, and an image has 1, 3 or 4");

  const ImageHeader header = readImageHeader(file);
  const Orientation orientation = orientationOf(file);
  Ints stored = shape;
  if (orientation.transposes) std::swap(stored[0], stored[1]);
  const Ints own{header.height, header.width, 3};
  for (size_t axis = 0; axis < stored.size(); ++axis)
    if (stored[axis] < 0) stored[axis] = own[axis];
  const Tensor image = scaled(upright(decodeImage(file, stored), orientation), input, pixels, header.isDeep);
  shape = image.shape();

  // A fixed batch is filled with copies.
  View view{permuted(denseStrides(shape), order)};
  shape = permuted(shape, order);
  if (declared.size() == 4) {
    shape.insert(shape.begin(), std::max<int64_t>(declared[0], 1));
    view.strides.insert(view.strides.begin(), 0);
  }
  return viewed(image, shape, view);
}

}  // namespace ferry
