// The options of a call, under the format's own names.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "base/ints.h"

namespace ferry::kit {

struct Attribute {
  using Content = std::variant<int64_t, double, std::string, Ints, std::vector<double>, std::vector<std::string>>;

  Attribute(std::string_view name, Content content) : name(name), content(std::move(content)) {}
  // Flags and enums are held as integers.
  template <class Whole>
    requires(std::is_integral_v<Whole> || std::is_enum_v<Whole>)
  Attribute(std::string_view name, Whole number) : name(name), content(static_cast<int64_t>(number)) {}

  std::string_view name;
  Content content;
};

using Attributes = std::vector<Attribute>;

// 0 if there is no such attribute.
inline int64_t integerIn(const Attributes& attributes, std::string_view name) {
  for (const Attribute& attribute : attributes)
    if (attribute.name == name) return std::get<int64_t>(attribute.content);
  return 0;
}

}  // namespace ferry::kit
