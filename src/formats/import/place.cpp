#include "formats/import/place.h"

#include "base/error.h"
#include "formats/import/schedule.h"

namespace ferry {
namespace {

constexpr std::string_view attributeName = "defined_in";

std::string placeIn(const ListedNode& node) {
  try {
    const NodeAttributes attributes = node.attributes ? node.attributes() : NodeAttributes();
    const NodeAttribute* place = attributes.read(attributeName);
    return place && !place->texts.empty() ? place->texts[0] : "";
  } catch (const Error& error) {
    if (!error.blamesModel()) throw;
    return "";  // the node is at fault for its attributes
  }
}

}  // namespace

void addPlace(NodeAttributes& attributes, std::string place) {
  if (place.empty()) return;
  attributes.add(std::string(attributeName)).texts.push_back(std::move(place));
  attributes.excuse(attributeName);
}

std::string placeOf(const ListedModel& listed, const std::string& nodeName) {
  std::vector<std::shared_ptr<Listing>> listings = listed.signatures;
  std::set<const Listing*> seen;
  for (size_t i = 0; i < listings.size(); ++i) {
    const Listing& listing = *listings[i];
    if (!seen.insert(&listing).second) continue;
    checkIndices(listing);
    for (const ListedNode& node : listing.nodes) {
      if (nameOf(listing, node) == nodeName) return placeIn(node);
      listings.insert(listings.end(), node.subgraphs.begin(), node.subgraphs.end());
    }
  }
  return "";
}

}  // namespace ferry
