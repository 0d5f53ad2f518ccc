// The user's edits to a listing: where it starts and ends, what is left out, and what its ends are called.
#pragma once

#include "formats/import/importer.h"

namespace ferry {

// `bypass` and `outputs`, then `inputs`. Inputs and states that the new ends do not need are dropped.
// `inferTypes` is called when a cut needs the types of inner tensors, and may fill in ListedTensor::inferred.
void cut(Listing& listing, const ImportOptions& options, const std::function<void()>& inferTypes);

// The types of the listing's inputs, after `inputShapes` and `dims`. Every dynamic axis has a name.
Types inputTypes(const Listing& listing, const ImportOptions& options);

// A usage error for an entry of `inputShapes` or `dims` that names nothing in the listing.
void checkShapeOptions(const Listing& listing, const ImportOptions& options);

void rename(Signature& signature, const std::map<std::string, std::string>& names);

}  // namespace ferry
