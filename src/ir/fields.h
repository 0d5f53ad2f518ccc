// An op lists its attributes once, in `fields`. Printing, parsing, comparing, finding the symbols in its sizes and
// rearranging its axes all walk that list.
#pragma once

#include <span>

#include "ir/type.h"

namespace ferry {

// What becomes of an attribute when the op's axes are reordered, merged or added to.
enum class Role : uint8_t {
  Plain,
  Axis,     // names one axis, or several
  Extents,  // one entry for each axis; merged axes multiply and a new axis gets 1: sizes, steps, repeats, scales
  Offsets,  // one entry for each axis; merged axes add and a new axis gets 0: starts, padding
};

struct Field {
  enum class Kind : uint8_t { Int, Real, Bool, Enum, Text, Ints, Reals, Dim, Shape, Element };

  template <class T>
  T& as() const {
    return *static_cast<T*>(address);
  }

  std::string_view name;
  Kind kind;
  Role role;
  void* address;
  std::span<const std::string_view> choices;  // of an enum
};

class Fields {
 public:
  void operator()(std::string_view name, int64_t& value, Role role = Role::Plain) {
    add(name, Field::Kind::Int, &value, role);
  }
  void operator()(std::string_view name, double& value) { add(name, Field::Kind::Real, &value); }
  void operator()(std::string_view name, bool& value) { add(name, Field::Kind::Bool, &value); }
  void operator()(std::string_view name, std::string& value) { add(name, Field::Kind::Text, &value); }
  void operator()(std::string_view name, Ints& value, Role role = Role::Plain) {
    add(name, Field::Kind::Ints, &value, role);
  }
  void operator()(std::string_view name, std::vector<double>& value, Role role = Role::Plain) {
    add(name, Field::Kind::Reals, &value, role);
  }
  void operator()(std::string_view name, Dim& value) { add(name, Field::Kind::Dim, &value); }
  void operator()(std::string_view name, Shape& value, Role role = Role::Plain) {
    add(name, Field::Kind::Shape, &value, role);
  }
  void operator()(std::string_view name, Element& value) { add(name, Field::Kind::Element, &value); }

  // `choices` names each of the enum's values in order, and must outlive the op.
  template <class Enum>
    requires(std::is_enum_v<Enum> && sizeof(Enum) == 1)
  void operator()(std::string_view name, Enum& value, std::span<const std::string_view> choices) {
    add(name, Field::Kind::Enum, &value, Role::Plain, choices);
  }

  const std::vector<Field>& list() const { return list_; }

 private:
  void add(std::string_view name, Field::Kind kind, void* address, Role role = Role::Plain,
           std::span<const std::string_view> choices = {});

  std::vector<Field> list_;
};

bool holdEqualValues(const Field& a, const Field& b);
void appendText(std::string& out, const Field& field);

// New axis j stands for the old axes groups[j]: one, several merged, or none for a new axis of size 1.
void regroup(const Field& field, const std::vector<Ints>& groups);

}  // namespace ferry
