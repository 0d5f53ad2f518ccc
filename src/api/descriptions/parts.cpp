#include "api/descriptions/parts.h"

#include <map>
#include <set>

namespace ferry {
namespace {

Json describe(const Dim& dim) {
  if (dim.isStatic()) return dim.value();
  const std::string formula = text(dim);
  return formula.contains('?') ? Json() : Json(formula);
}

}  // namespace

Json describeTensor(const std::string& name, const std::optional<Type>& type) {
  Json tensor;
  tensor["name"] = name;
  tensor["type"] = type ? Json(nameOf(type->dtype())) : Json();
  Json& shape = tensor["shape"];
  if (!type) return tensor;
  if (type->isRanked()) {
    shape = Json::array();
    for (const Dim& dim : type->shape()) shape.push_back(describe(dim));
  }
  if (const auto& parameters = type->element.quantization) {
    Json& quantization = tensor["quantization"];
    quantization["scales"] = parameters->scales;
    quantization["zeroPoints"] = parameters->zeroPoints;
    if (parameters->isPerAxis()) quantization["axis"] = parameters->axis;
  }
  return tensor;
}

Json describeFile(const char* label, const NamedFile& file) {
  Json entry;
  entry[label] = file.name;
  entry["bytes"] = file.content->size();
  return entry;
}

std::vector<const Listing*> listingsOf(const ListedModel& listed) {
  std::vector<const Listing*> listings;
  std::set<const Listing*> seen;
  const auto add = [&](const std::vector<std::shared_ptr<Listing>>& more) {
    for (const auto& listing : more)
      if (seen.insert(listing.get()).second) listings.push_back(listing.get());
  };
  add(listed.signatures);
  for (size_t i = 0; i < listings.size(); ++i)  // NOLINT(modernize-loop-convert): the list grows
    for (const ListedNode& node : listings[i]->nodes) add(node.subgraphs);
  return listings;
}

Json countOps(const std::vector<const Listing*>& listings) {
  std::map<std::string, int64_t> counts;
  for (const Listing* listing : listings)
    for (const ListedNode& node : listing->nodes) ++counts[node.op];
  return counts;
}

}  // namespace ferry
