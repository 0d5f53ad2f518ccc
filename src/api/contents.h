// What a constant holds, for `inspect`. Quantized elements count as the integers that are stored.
#pragma once

#include "api/json.h"
#include "ir/constant.h"

namespace ferry {

// The first elements, in row-major order. Those that a JSON number cannot hold exactly are strings.
Json firstElementsOf(const Constant& constant, int64_t most);

// {min, max, mean, nonFinite, binWidth, histogram: [count]}, with bins from min on. It reads every element, in slabs.
Json distributionOf(const Constant& constant);

}  // namespace ferry
