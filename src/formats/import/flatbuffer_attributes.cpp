#include "formats/import/flatbuffer_attributes.h"

#include <flatbuffers/reflection.h>

#include <cstring>

namespace ferry {
namespace {

using flatbuffers::Table;
using flatbuffers::uoffset_t;
using flatbuffers::voffset_t;

// The verifier lets the items of a vector lie on any multiple of four bytes.
template <class Number>
Number numberAt(const uint8_t* place) {
  Number number;
  std::memcpy(&number, place, sizeof number);
  return number;
}

int64_t integerAt(reflection::BaseType base, const uint8_t* place) {
  switch (base) {
    case reflection::Byte: return numberAt<int8_t>(place);
    case reflection::Short: return numberAt<int16_t>(place);
    case reflection::UShort: return numberAt<uint16_t>(place);
    case reflection::Int: return numberAt<int32_t>(place);
    case reflection::UInt: return numberAt<uint32_t>(place);
    case reflection::Long:
    case reflection::ULong: return numberAt<int64_t>(place);
    default: return *place;
  }
}

const uint8_t* followed(const uint8_t* offset) { return offset + numberAt<uoffset_t>(offset); }

bool holdsDefault(const NodeAttribute& attribute, const reflection::Field& field) {
  const reflection::BaseType base = field.type()->base_type();
  if (flatbuffers::IsInteger(base)) return attribute.integers == Ints{field.default_integer()};
  if (flatbuffers::IsFloat(base)) return attribute.reals == std::vector{field.default_real()};
  return attribute.integers.empty() && attribute.reals.empty() && attribute.texts.empty();
}

// A schema marks weights and nested tables so, which the reader takes from the table itself.
bool isReadByAccessor(const reflection::Field& field) {
  return field.attributes() && field.attributes()->LookupByKey("by_accessor");
}

}  // namespace

std::string FlatbufferFields::qualified(const char* name) const {
  const std::string_view root = schema_.root_table()->name()->string_view();
  return text(root.substr(0, root.rfind('.') + 1), name);
}

const reflection::Object* FlatbufferFields::memberOf(const char* unionName, int64_t tag) const {
  const reflection::EnumVal* member = schema_.enums()->LookupByKey(qualified(unionName))->values()->LookupByKey(tag);
  return member && tag != 0 ? schema_.objects()->Get(member->union_type()->index()) : nullptr;
}

void FlatbufferFields::add(NodeAttributes& attributes, const reflection::Object* type, const void* table,
                           std::string_view prefix) const {
  const auto* given = static_cast<const Table*>(table);
  flatbuffers::Verifier verifier = file_.verifier();
  if (given && !given->VerifyTableStart(verifier)) invalid("its options are damaged");
  if (given) addUnknown(attributes, type ? type->fields()->size() : 0, *given, prefix);
  if (!type) return;
  for (const reflection::Field* field : *type->fields()) {
    if (isReadByAccessor(*field)) continue;
    NodeAttribute& attribute = attributes.add(text(prefix, field->name()->string_view()));
    const uint8_t* place = given ? given->GetAddressOf(field->offset()) : nullptr;
    // The file's verification skips deprecated fields, so only a scalar in bounds is safe to read.
    const reflection::BaseType base = field->type()->base_type();
    if (place && field->deprecated() &&
        !(flatbuffers::IsScalar(base) && verifier.VerifyFromPointer(place, flatbuffers::GetTypeSize(base))))
      continue;
    addField(attribute, *field, given);
    attribute.isSet = place && !holdsDefault(attribute, *field);
  }
}

void FlatbufferFields::addUnknown(NodeAttributes& attributes, const char* typeName, const void* table,
                                  std::string_view prefix) const {
  if (!table) return;
  const size_t knownCount = tableNamed(typeName)->fields()->size();
  addUnknown(attributes, knownCount, *static_cast<const Table*>(table), prefix);
}

// Builders leave out a field that has its default, so one that is there has another value.
void FlatbufferFields::addUnknown(NodeAttributes& attributes, size_t firstId, const Table& table,
                                  std::string_view prefix) const {
  const auto vtableSize = numberAt<voffset_t>(table.GetVTable());
  for (size_t id = firstId; (id + 2) * sizeof(voffset_t) < vtableSize; ++id)
    if (table.CheckField(flatbuffers::FieldIndexToOffset(static_cast<voffset_t>(id))))
      attributes.add(text(prefix, "#", id));
}

void FlatbufferFields::addField(NodeAttribute& attribute, const reflection::Field& field, const Table* table) const {
  const reflection::Type& type = *field.type();
  const reflection::BaseType base = type.base_type();
  const uint8_t* place = table ? table->GetAddressOf(field.offset()) : nullptr;
  attribute.isList = base == reflection::Vector;
  if (!place) {
    if (flatbuffers::IsInteger(base)) addInteger(attribute, base, type.index(), field.default_integer());
    if (flatbuffers::IsFloat(base)) attribute.reals.push_back(static_cast<float>(field.default_real()));
  } else if (base != reflection::Vector) {
    addElement(attribute, base, type.index(), place);
  } else {
    const auto& items = *reinterpret_cast<const flatbuffers::VectorOfAny*>(followed(place));
    for (size_t i = 0; i < items.size(); ++i)
      addElement(attribute, type.element(), type.index(),
                 items.Data() + (i * flatbuffers::GetTypeSize(type.element())));
  }
}

// The values of a nested table join those of the attribute, so a list of lists becomes one list.
void FlatbufferFields::addElement(NodeAttribute& attribute, reflection::BaseType base, int32_t typeIndex,
                                  const uint8_t* place) const {
  if (flatbuffers::IsInteger(base)) {
    addInteger(attribute, base, typeIndex, integerAt(base, place));
  } else if (flatbuffers::IsFloat(base)) {
    attribute.reals.push_back(base == reflection::Float ? numberAt<float>(place) : numberAt<double>(place));
  } else if (base == reflection::String) {
    attribute.texts.push_back(reinterpret_cast<const flatbuffers::String*>(followed(place))->str());
  } else {
    for (const reflection::Field* field : *schema_.objects()->Get(typeIndex)->fields())
      addField(attribute, *field, reinterpret_cast<const Table*>(followed(place)));
  }
}

void FlatbufferFields::addInteger(NodeAttribute& attribute, reflection::BaseType base, int32_t enumIndex,
                                  int64_t value) const {
  if (base == reflection::Bool) return attribute.addFlag(value != 0);
  attribute.integers.push_back(value);
  if (enumIndex < 0) return;
  const reflection::EnumVal* member = schema_.enums()->Get(enumIndex)->values()->LookupByKey(value);
  attribute.texts.push_back(member ? member->name()->str() : text(value));
}

}  // namespace ferry
