// A picture as a model's input.
#pragma once

#include "api/samples/samples.h"

namespace ferry {

// Upright, resized to the input's height and width, in its layout, with the pixels scaled.
Tensor imageFor(const ModelInput& input, const SourcePtr& file, const PixelScale& pixels);

}  // namespace ferry
