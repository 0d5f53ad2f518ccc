// A node's attributes as the file has them, for the stages that rewire the graph before any node is translated.
#pragma once

#include "formats/import/listing.h"

namespace ferry::tf {
class AttrValue;
class NodeDef;
}  // namespace ferry::tf

namespace ferry::tensorflow {

class Attributes {
 public:
  // A node of our own making has none.
  Attributes() = default;
  explicit Attributes(const tf::NodeDef* node) : node_(node) {}

  bool has(std::string_view name) const { return find(name) != nullptr; }
  // Empty if it is missing.
  const tf::AttrValue& operator[](std::string_view name) const;

  // Of a type, or of entry `index` in a list of types.
  bool isComplex(std::string_view name, int index = 0) const;
  DType partType(std::string_view name) const;  // of a complex type
  // Unknown sizes are -1; nothing if the rank is unknown.
  std::optional<Ints> shape(std::string_view name) const;
  // What the file says of a result's type, if anything.
  std::optional<Type> declaredResult(int index) const;

  // For the listing, with the harmless ones excused.
  NodeAttributes listed() const;

 private:
  const tf::AttrValue* find(std::string_view name) const;

  const tf::NodeDef* node_ = nullptr;
};

}  // namespace ferry::tensorflow
