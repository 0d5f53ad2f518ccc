// A convolution's weights as the file encodes them. All are computed only while the output streams.
#pragma once

#include "formats/kit/program.h"
#include "schema/mnn_generated.h"

namespace ferry::mnn {

struct Encoded {
  fb::Encoding encoding;
  SourcePtr bytes;
  SourcePtr scales;    // float32; empty for floats
  int32_t lowest = 0;  // if not 0, each scale follows the real number that this step stands for
};

// Whether the runtime's kernels can take them as they are.
bool canEncode(const BlockWeights& blocks);

Encoded encode(const kit::Term& weights);

}  // namespace ferry::mnn
