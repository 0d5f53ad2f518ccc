#include "formats/keras/arguments.h"

#include <algorithm>

#include "base/error.h"

namespace ferry::keras {
namespace {

// [layer, call, output], which in the first argument of a Keras 2 call is followed by the keywords.
bool isReference(const Json& value) {
  return value.kind == Json::Array && value.items.size() >= 3 && value.items[0].kind == Json::String &&
         value.items[1].kind == Json::Word;
}

Argument tensorAt(const Json& triple) {
  return {.kind = Argument::Tensor,
          .reference = {triple.at(0).string(), triple.at(1).integer(), triple.at(2).integer()}};
}

class Parser {
 public:
  // Keras 2 marks a tensor by nothing but its form.
  explicit Parser(bool seesTriples) : seesTriples_(seesTriples) {}

  Argument parse(const Json& value) {
    if (value.isNull()) return {};
    if (seesTriples_ && isReference(value)) return referenceIn(value);
    if (value.kind == Json::Word || value.kind == Json::String) return {.kind = Argument::Literal, .json = &value};
    if (const Json* className = value.find("class_name")) return instance(className->raw, value);
    const bool isSlice = value.items.size() == 3 && std::ranges::contains(value.items, "step", &Json::key);
    return isSlice ? slice(value) : list(value);
  }

  Argument list(const Json& value) {
    Argument result{.kind = Argument::List};
    for (const Json& item : value.items) result.items.emplace_back(parse(item)).name = item.key;
    if (value.kind == Json::Object) std::ranges::sort(result.items, {}, &Argument::name);
    return result;
  }

  const Json* keywords = nullptr;

 private:
  Argument referenceIn(const Json& value) {
    if (value.items.size() > 3 && !keywords) keywords = &value.items[3];
    return value.items[0].raw == "_CONSTANT_VALUE" ? parse(value.items[2]) : tensorAt(value);
  }

  Argument slice(const Json& bounds) {
    Argument result{.kind = Argument::Slice};
    for (const char* name : {"start", "stop", "step"})
      result.items.push_back(bounds.find(name) ? parse(bounds[name]) : Argument());
    return result;
  }

  Argument instance(std::string_view className, const Json& value) {
    if (className == "__keras_tensor__") return tensorAt(value["config"]["keras_history"]);
    if (className == "__slice__") return slice(value["config"]);
    if (className == "__ellipsis__") return {.kind = Argument::Ellipsis};
    if (className == "__tuple__") return list(value.find("items") ? value["items"] : value["config"]["value"]);
    if (className != "__numpy__" && className != "__tensor__") return {.kind = Argument::Object, .json = &value};
    Argument array = parse(value["config"]["value"]);
    array.dtype = dtypeNamed(value["config"]["dtype"].string());
    return array;
  }

  bool seesTriples_;
};

void addLiteral(NodeAttribute& attribute, const Json& value) {
  if (value.kind == Json::String) {
    attribute.texts.push_back(value.string());
  } else if (value.raw == "true" || value.raw == "false") {
    attribute.addFlag(value.flag());
  } else {
    attribute.reals.push_back(value.real());
    constexpr size_t mostDigits = 18;
    if (value.raw.size() <= mostDigits && value.raw.find_first_not_of("-0123456789") == std::string_view::npos)
      attribute.integers.push_back(value.integer());
  }
}

void describe(NodeAttribute& attribute, const Argument& argument) {
  attribute.isList = argument.kind == Argument::List;
  for (const Argument* leaf : argument.leaves()) {
    if (leaf->kind == Argument::Literal)
      addLiteral(attribute, *leaf->json);
    else if (leaf->kind == Argument::Object)
      attribute.texts.emplace_back((*leaf->json)["class_name"].raw);
    else
      attribute.texts.push_back(leaf->kind == Argument::Tensor ? leaf->reference.layer : "...");
  }
  if (!attribute.reals.empty() && attribute.reals.size() != attribute.integers.size()) attribute.integers.clear();
}

}  // namespace

std::vector<const Argument*> Argument::leaves() const {
  if (kind != List) return {this};
  std::vector<const Argument*> found;
  for (const Argument& item : items) found = joined(std::move(found), item.leaves());
  return found;
}

std::vector<Argument*> Argument::tensors() {
  if (kind == Tensor) return {this};
  std::vector<Argument*> found;
  for (Argument& item : items) found = joined(std::move(found), item.tensors());
  return found;
}

Argument parseSetting(const Json& value) {
  Argument setting = Parser(false).parse(value);
  if (!setting.tensors().empty()) invalid("the setting ", value.key, " holds a tensor");
  setting.name = value.key;
  return setting;
}

Arguments parseCall(const Json& call) {
  if (const Json* positional = call.find("args")) {
    Parser parser(false);
    const Json* keywords = call.find("kwargs");
    return joined(parser.parse(*positional).items, keywords ? parser.list(*keywords).items : Arguments());
  }
  Parser parser(true);
  const Arguments first{parser.parse(call)};
  return parser.keywords ? joined(first, parser.list(*parser.keywords).items) : first;
}

Argument parseEnds(const Json& ends) { return Parser(true).parse(ends); }

NodeAttributes attributesOf(const Arguments& arguments) {
  NodeAttributes attributes;
  for (const Argument& argument : arguments)
    if (argument.kind != Argument::None && argument.name != "x") describe(attributes.add(argument.name), argument);
  return attributes;
}

}  // namespace ferry::keras
