#include "formats/kit/flatbuffer_table.h"

#include "base/error.h"

namespace ferry::kit {
namespace {

using flatbuffers::FlatBufferBuilder;
using flatbuffers::Offset;

std::string keyOf(std::string_view name) {
  std::string key;
  for (const char letter : name)
    if (letter != '_') key += static_cast<char>(std::toupper(letter));
  return key;
}

// Null for a number.
Offset<void> referredTo(FlatBufferBuilder& out, const reflection::Field& field, const Attribute::Content& content) {
  if (const auto* words = std::get_if<std::string>(&content)) return out.CreateString(*words).Union();
  if (const auto* reals = std::get_if<std::vector<double>>(&content))
    return out.CreateVectorScalarCast<float>(reals->data(), reals->size()).Union();
  const auto* list = std::get_if<Ints>(&content);
  if (!list) return 0;
  if (field.type()->element() == reflection::Long) return out.CreateVector(*list).Union();
  return out.CreateVectorScalarCast<int32_t>(list->data(), list->size()).Union();
}

void addNumber(FlatBufferBuilder& out, const reflection::Field& field, const Attribute::Content& content) {
  const reflection::BaseType type = field.type()->base_type();
  if (type == reflection::Float) return out.AddElement(field.offset(), static_cast<float>(std::get<double>(content)));
  const int64_t number = std::get<int64_t>(content);
  if (type == reflection::Long) return out.AddElement(field.offset(), number);
  if (type == reflection::Int) return out.AddElement(field.offset(), static_cast<int32_t>(number));
  out.AddElement(field.offset(), static_cast<int8_t>(number));
}

Offset<void> tableOf(FlatBufferBuilder& out, const reflection::Object& type, const Attributes& attributes) {
  // Strings and lists come before their table.
  std::vector<std::pair<const reflection::Field*, Offset<void>>> fields;
  for (const auto& [name, content] : attributes) {
    const reflection::Field* field = type.fields()->LookupByKey(std::string(name).c_str());
    ensure(field != nullptr, "the schema has no field ", name);
    fields.emplace_back(field, referredTo(out, *field, content));
  }
  const flatbuffers::uoffset_t start = out.StartTable();
  for (size_t i = 0; i < fields.size(); ++i) {
    const auto [field, referred] = fields[i];
    if (referred.IsNull())
      addNumber(out, *field, attributes[i].content);
    else
      out.AddOffset(field->offset(), referred);
  }
  return out.EndTable(start);
}

}  // namespace

UnionWriter::UnionWriter(const uint8_t* binarySchema, const char* name)
    : schema_(*reflection::GetSchema(binarySchema)) {
  for (const reflection::EnumVal* member : *schema_.enums()->LookupByKey(name)->values())
    members_[keyOf(member->name()->string_view())] = member;
}

UnionWriter::Member UnionWriter::write(FlatBufferBuilder& out, std::string_view member,
                                       const Attributes& attributes) const {
  const auto found = members_.find(keyOf(member));
  ensure(found != members_.end(), "the schema has no table ", member);
  const reflection::Object& type = *schema_.objects()->Get(found->second->union_type()->index());
  return {found->second->value(), tableOf(out, type, attributes)};
}

Offset<void> UnionWriter::writeTable(FlatBufferBuilder& out, const char* name, const Attributes& attributes) const {
  return tableOf(out, *schema_.objects()->LookupByKey(name), attributes);
}

}  // namespace ferry::kit
