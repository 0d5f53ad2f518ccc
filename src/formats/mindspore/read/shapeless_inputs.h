// A .ms file spells a scalar and an unknown shape alike, so only its uses can tell what an input without a shape is.
#pragma once

#include "formats/import/importer.h"

namespace ferry::mindspore {

// Gives such an input the rank that a node needs of it. If none does and the options give it no shape, the nodes that
// read it are refused.
void settleRank(Listing& listing, const ListedEnd& input, const ImportOptions& options);

}  // namespace ferry::mindspore
