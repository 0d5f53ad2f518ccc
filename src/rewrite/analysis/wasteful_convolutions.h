// Convolutions that waste much of their work, for the targets that would rather have another form.
#pragma once

#include "ir/graph.h"

namespace ferry {

// A spatial axis along which a Conv's dilated taps lie so far apart that much of what they see is padding.
// A target that refuses such a node with Limit::Attribute gets a Conv for each tap, over the part that it sees.
std::optional<size_t> sparselySeenAxis(const Node& node);

// Depthwise kernels are unrolled for up to this many taps. A target that refuses a Conv for which
// `isLargeDepthwise` holds with Limit::Attribute gets a sum of smaller ones.
constexpr int64_t mostUnrolledTaps = 25;
bool isLargeDepthwise(const Node& node);

// Whether a strided ConvTranspose becomes a Conv whose results are interleaved without a Transpose, and with at most
// `mostGrowth` times the weights. A target asks for that with Limit::Op.
bool hasCheapPhases(const Node& node, int64_t mostGrowth);

// Vector kernels work on this many filters at a time. A target that refuses other counts with Limit::Attribute gets
// filters of zeros to fill the last block.
constexpr int64_t filterBlock = 16;

}  // namespace ferry
