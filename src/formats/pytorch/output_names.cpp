#include "formats/pytorch/output_names.h"

#include "base/text.h"

namespace ferry::pytorch {
namespace {

// The list that holds a container's keys, if it has any. `context` is what torch.utils._pytree keeps for its type.
const Json* keysIn(const Json& context, const Json& graphModule) {
  if (const Json* keys = context.find("dict_context")) return keys;  // a defaultdict
  if (context.kind == Json::String) {                                // the name of a namedtuple
    const Json* tuples = graphModule.find("treespec_namedtuple_fields");
    const Json* tuple = tuples ? tuples->find(context.raw) : nullptr;
    return tuple ? tuple->find("field_names") : nullptr;
  }
  const bool isDataclass = !context.items.empty() && context.items[0].kind == Json::Array;
  return isDataclass ? &context.items[0] : &context;
}

void addNames(std::vector<std::string>& names, const Json& tree, const std::string& path, const Json& graphModule) {
  const Json* type = tree.find("type");
  if (!type) return names.push_back(path.empty() ? "output" : path);
  // Most contexts are JSON again, inside a string.
  const Json* given = tree.find("context");
  const std::string nested =
      given && given->raw.starts_with('[') && given->kind == Json::String ? given->string() : "[]";
  const Json parsed = Json::parse(nested);
  const Json* keys = keysIn(given && parsed.items.empty() ? *given : parsed, graphModule);

  const std::vector<Json>& children = tree["children_spec"].items;
  for (size_t i = 0; i < children.size(); ++i) {
    const Json* key = keys && keys->items.size() == children.size() ? &keys->items[i] : nullptr;
    const bool isNamed = key && key->kind == Json::String;
    const std::string step = isNamed ? key->string() : key && key->kind == Json::Word ? text(key->raw) : text(i);
    addNames(names, children[i],
             !path.empty() ? text(path, "_", step)
             : isNamed     ? step
                           : text("output_", step),
             graphModule);
  }
}

}  // namespace

std::vector<std::string> outputNames(const Json& graphModule) {
  const std::string spec = graphModule["module_call_graph"].at(0)["signature"]["out_spec"].string();
  std::vector<std::string> names;
  addNames(names, Json::parse(spec).at(1), "", graphModule);
  return names;
}

}  // namespace ferry::pytorch
