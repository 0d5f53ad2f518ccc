#include "ir/fields.h"

#include <algorithm>

#include "base/error.h"

namespace ferry {
namespace {

template <class Visit>
auto withValueType(Field::Kind kind, const Visit& visit) {
  switch (kind) {
    case Field::Kind::Int: return visit(std::type_identity<int64_t>());
    case Field::Kind::Real: return visit(std::type_identity<double>());
    case Field::Kind::Bool: return visit(std::type_identity<bool>());
    case Field::Kind::Enum: return visit(std::type_identity<unsigned char>());
    case Field::Kind::Text: return visit(std::type_identity<std::string>());
    case Field::Kind::Ints: return visit(std::type_identity<Ints>());
    case Field::Kind::Reals: return visit(std::type_identity<std::vector<double>>());
    case Field::Kind::Dim: return visit(std::type_identity<Dim>());
    case Field::Kind::Shape: return visit(std::type_identity<Shape>());
    case Field::Kind::Element: break;
  }
  return visit(std::type_identity<Element>());
}

template <class T>
void regroupEntries(std::vector<T>& entries, Role role, const std::vector<Ints>& groups) {
  if (entries.empty()) return;  // an optional list that was left out
  std::vector<T> merged(groups.size(), role == Role::Extents ? 1 : 0);
  for (size_t axis = 0; axis < groups.size(); ++axis)
    for (const int64_t old : groups[axis])
      merged[axis] = role == Role::Extents ? merged[axis] * entries.at(old) : merged[axis] + entries.at(old);
  entries = std::move(merged);
}

Ints groupsHolding(const Ints& axes, const std::vector<Ints>& groups) {
  Ints found = sequence(0, std::ssize(groups));
  std::erase_if(found,
                [&](int64_t group) { return std::ranges::find_first_of(groups[group], axes) == groups[group].end(); });
  return found;
}

}  // namespace

void Fields::add(std::string_view name, Field::Kind kind, void* address, Role role,
                 std::span<const std::string_view> choices) {
  list_.push_back({name, kind, role, address, choices});
}

bool holdEqualValues(const Field& a, const Field& b) {
  return withValueType(a.kind, [&]<class T>(std::type_identity<T>) { return a.as<T>() == b.as<T>(); });
}

void appendText(std::string& out, const Field& field) {
  if (field.kind == Field::Kind::Enum)
    out += field.choices[field.as<unsigned char>()];
  else if (field.kind == Field::Kind::Bool)
    out += field.as<bool>() ? "true" : "false";
  else
    withValueType(field.kind, [&]<class T>(std::type_identity<T>) { appendText(out, field.as<T>()); });
}

void regroup(const Field& field, const std::vector<Ints>& groups) {
  if (field.role == Role::Plain) return;
  if (field.kind == Field::Kind::Int)
    field.as<int64_t>() = groupsHolding({field.as<int64_t>()}, groups).at(0);
  else if (field.role == Role::Axis)
    field.as<Ints>() = groupsHolding(field.as<Ints>(), groups);
  else if (field.kind == Field::Kind::Ints)
    regroupEntries(field.as<Ints>(), field.role, groups);
  else if (field.kind == Field::Kind::Reals)
    regroupEntries(field.as<std::vector<double>>(), field.role, groups);
  else
    regroupEntries(field.as<Shape>(), field.role, groups);
}

}  // namespace ferry
