// The fields of a flatbuffer's table as a node's attributes, by the names, types and defaults in our schema.
#pragma once

#include <flatbuffers/reflection_generated.h>

#include "formats/encodings/flatbuffer/flatbuffer_file.h"
#include "formats/import/node_attributes.h"

namespace ferry {

class FlatbufferFields {
 public:
  // `binarySchema` is the generated `ROOTBinarySchema::data()`.
  FlatbufferFields(const FlatbufferFile& file, const uint8_t* binarySchema)
      : file_(file), schema_(*reflection::GetSchema(binarySchema)) {}

  // Null for a member of the union that the schema lacks.
  const reflection::Object* memberOf(const char* unionName, int64_t tag) const;
  const reflection::Object* tableNamed(const char* name) const {
    return schema_.objects()->LookupByKey(qualified(name));
  }

  // Without a table every field has its default. Without a type every field that the table has is unknown.
  void add(NodeAttributes& attributes, const reflection::Object* type, const void* table,
           std::string_view prefix = "") const;

  // Only the fields that come after those of the schema, for a table that is read by its generated accessors.
  void addUnknown(NodeAttributes& attributes, const char* typeName, const void* table, std::string_view prefix) const;

 private:
  std::string qualified(const char* name) const;
  void addUnknown(NodeAttributes& attributes, size_t firstId, const flatbuffers::Table& table,
                  std::string_view prefix) const;
  void addField(NodeAttribute& attribute, const reflection::Field& field, const flatbuffers::Table* table) const;
  void addElement(NodeAttribute& attribute, reflection::BaseType base, int32_t typeIndex, const uint8_t* place) const;
  void addInteger(NodeAttribute& attribute, reflection::BaseType base, int32_t enumIndex, int64_t value) const;

  const FlatbufferFile& file_;
  const reflection::Schema& schema_;
};

}  // namespace ferry
