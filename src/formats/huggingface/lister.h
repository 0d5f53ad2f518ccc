#pragma once

#include "formats/huggingface/weights.h"

namespace ferry::huggingface {

// The signatures that `options` call for: decode and prefill over a fixed cache, or one graph with a growing cache.
ListedModel listDecoder(const Decoder& decoder, const Weights& weights, const ImportOptions& options);

}  // namespace ferry::huggingface
