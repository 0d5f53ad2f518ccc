#include "api/json.h"

#include "base/words.h"

namespace ferry {
namespace {

Json valueOf(const WayOut& wayOut) {
  if (hasWord("inputs outputs bypass keepFloat allow", wayOut.option)) return wayOut.values;
  if (hasWord("opset mean std", wayOut.option)) return Json::parse(wayOut.values[0]);
  if (wayOut.option != "dims") return wayOut.values[0];
  Json sizes;
  for (const std::string& axis : wayOut.values) sizes[axis] = "N";
  return sizes;
}

}  // namespace

void to_json(Json& json, const Message& message) {
  json = Json::array();
  size_t done = 0;
  for (const auto& [position, wayOut] : message.mentions) {
    json.push_back(message.words.substr(done, position - done));
    Json& mention = json.emplace_back();
    mention["option"] = wayOut.option;
    if (!wayOut.values.empty()) mention["value"] = valueOf(wayOut);
    done = position;
  }
  json.push_back(message.words.substr(done));
}

}  // namespace ferry
