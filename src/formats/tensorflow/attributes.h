// A node's attributes. Exporters strip those that have their default value, so each getter takes that default.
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

  int64_t integer(std::string_view name, int64_t fallback = 0) const;
  double real(std::string_view name, double fallback = 0) const;
  bool flag(std::string_view name, bool fallback = false) const;
  std::string string(std::string_view name, std::string_view fallback = "") const;
  Ints ints(std::string_view name, Ints fallback = {}) const;
  std::vector<double> reals(std::string_view name) const;
  std::vector<std::string> strings(std::string_view name) const;
  // A type that is not a real number is refused.
  DType dtype(std::string_view name, DType fallback = DType::Float32) const;
  // Of a type, or of entry `index` in a list of types.
  bool isComplex(std::string_view name, int index = 0) const;
  DType partType(std::string_view name) const;  // of a complex type
  // Unknown sizes are -1; nothing if the rank is unknown.
  std::optional<Ints> shape(std::string_view name) const;

  // What the file says of a result's type, if anything.
  std::optional<Type> declaredResult(int index) const;
  AttributeTexts texts() const;

 private:
  const tf::AttrValue* find(std::string_view name) const;

  const tf::NodeDef* node_ = nullptr;
};

}  // namespace ferry::tensorflow
