#pragma once

#include "formats/import/listing.h"

namespace ferry {

// The nodes that `wanted` depends on when the `given` tensors are at hand, in an order that can run: the listing's own
// where that is sound. Cycles, dangling tensors and indices out of range are errors.
std::vector<size_t> schedule(const Listing& listing, const std::vector<TensorId>& given,
                             const std::vector<TensorId>& wanted);

// The node's own name, or else its first output's.
std::string nameOf(const Listing& listing, const ListedNode& node);

// Every tensor index is in range or, within a node, absent.
void checkIndices(const Listing& listing);

std::vector<TensorId> tensorsOf(const std::vector<ListedEnd>& ends);

}  // namespace ferry
