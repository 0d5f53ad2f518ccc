// What the descriptions of a model and of its conversion share.
#pragma once

#include "api/json.h"
#include "formats/format.h"

namespace ferry {

Json describeTensor(const std::string& name, const std::optional<Type>& type);
// Its name under `label`, and its size.
Json describeFile(const char* label, const NamedFile& file);

// The signatures, then every listing that they nest, each once.
std::vector<const Listing*> listingsOf(const ListedModel& listed);
Json countOps(const std::vector<const Listing*>& listings);

}  // namespace ferry
