// Where the runtime places windows otherwise than our ops do.
#pragma once

#include "ops/pooling.h"
#include "ops/resampling.h"

namespace ferry::mnn {

// When a pool rounds up, the runtime also keeps a window that starts past the input.
bool mayPoolPastEnd(const Pool& pool, const Shape& sizes);

// With `same`, a convolution whose windows leave gaps skips elements at the start too.
bool maySkipStart(const Window& window, const Ints& kernel, const Shape& sizes);

// The cubic kernel rounds a position before the first element the wrong way.
bool misplacesCubicSamples(const Resize& resize, const Shape& operand);

}  // namespace ferry::mnn
