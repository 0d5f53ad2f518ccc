// The user's own inputs, for `data` and `calibration`.
#pragma once

#include "eval/pixel_scale.h"
#include "eval/samples.h"
#include "ops/attributes/window.h"

namespace ferry {

struct ModelInput {
  std::string name;
  Type type;
  std::optional<Layout> imageLayout;
  bool refusesNan = false;
};

// Whether a file is an array or an image, going by its name.
bool holdsSamples(const std::string& path);

// `path` names, in `files`, an .npy or .npz file, or a folder or .zip of those or of PNG and JPEG images. `files` lists
// what a folder holds at any depth. Every sample has the inputs' element types and fits their shapes; what does not is
// a usage error that names the file and the input. With `splitsBatches`, an array for an input whose first axis is
// dynamic gives one sample for each index of that axis.
Samples openSamples(const FileSet& files, const std::string& path, const std::vector<ModelInput>& inputs,
                    const PixelScale& pixels, bool splitsBatches);

}  // namespace ferry
