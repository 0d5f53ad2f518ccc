// A node's attributes, options or parameters by name, in one form for every format.
//
// They remember which of them were read. Once a node is translated the importer refuses it for any that is set and
// was neither read nor excused, so an attribute that a reader does not know can never change a result unnoticed.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/ints.h"

namespace ferry {

using AttributeTexts = std::vector<std::pair<std::string, std::string>>;

// One value or a list. A bool or an enum's member has its number in `integers` and its name in `texts`. Anything else,
// such as a tensor or a graph, has only a description in `texts`, and its reader goes to the file for the value.
struct NodeAttribute {
  void addFlag(bool value);

  std::string name;  // "outer.inner" within a nested message, and "#7" for a field that our schema lacks
  Ints integers;
  std::vector<double> reals;
  std::vector<std::string> texts;
  bool isList = false;
  bool isSet = true;  // false where it holds the default of the format's schema
};

// Attributes that cannot change a result. Both lists have spaces between their names; no ops means every op.
struct HarmlessAttributes {
  std::string_view ops;
  std::string_view names;
};

class NodeAttributes {
 public:
  // The reference lasts until the next call.
  NodeAttribute& add(std::string name);

  bool isSet(std::string_view name) const;
  // Marks it as read. Null if there is none.
  const NodeAttribute* read(std::string_view name) const;

  // A name also excuses those that are nested in it.
  void excuse(std::string_view names) const;
  void excuse(std::string_view op, std::span<const HarmlessAttributes> table) const;
  // For a node that reaches the output as it is.
  void excuseAll() const;
  void refuseUnread() const;

  // Those that are set, for `inspect`.
  AttributeTexts texts() const;

 private:
  struct Entry {
    NodeAttribute attribute;
    mutable bool isRead = false;
  };
  const Entry* find(std::string_view name) const;

  std::vector<Entry> entries_;
};

}  // namespace ferry
