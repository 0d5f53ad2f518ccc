// Rotary position embedding, with the scalings of transformers' modeling_rope_utils.py.
#pragma once

#include "formats/huggingface/settings.h"

namespace ferry::huggingface {

struct Rope {
  std::vector<double> frequencies;  // in radians a position, one for each pair of features
  double amplitude = 1;             // of the cosines and sines
  // With some scalings the frequencies change once the text is longer than this. LongRoPE then has a second set.
  std::optional<int64_t> reach;
  std::vector<double> farFrequencies;
};

// What the rest of config.json says. The rotation's own parameters come first, but for `originalPositions`.
struct RopeContext {
  int64_t headSize;
  int64_t positions;
  std::optional<int64_t> originalPositions;
  double theta;
  double share = 1;             // of a head's features that rotate
  bool allowsShare = false;     // other families rotate them all
  bool yarnIsLongRope = false;  // as in Phi-3's first releases
};

// `parameters` is config.json's rope_parameters or rope_scaling, and may be null.
Rope readRope(const Json* parameters, const RopeContext& context);

}  // namespace ferry::huggingface
