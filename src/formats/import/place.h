// Where a node comes from in the user's own code, for a format that records it. `inspect` shows it among the node's
// attributes, and a refusal names it.
#pragma once

#include "formats/import/listing.h"

namespace ferry {

void addPlace(NodeAttributes& attributes, std::string place);

// Empty if there is no such node, or if it has no place.
std::string placeOf(const ListedModel& listed, const std::string& nodeName);

}  // namespace ferry
