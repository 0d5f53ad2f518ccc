// Attributes as the fields of a flatbuffer table, by the names that its schema gives them.
#pragma once

#include <flatbuffers/reflection_generated.h>
#include <map>

#include "formats/kit/attributes.h"

namespace ferry::kit {

// Writes the members of one union.
class UnionWriter {
 public:
  // `binarySchema` is the generated `ROOTBinarySchema::data()`, and `name` has the schema's namespace in front.
  UnionWriter(const uint8_t* binarySchema, const char* name);

  struct Member {
    int64_t tag;
    flatbuffers::Offset<void> table;
  };
  // The member's name may differ in case and in underscores. Given fields are written even if they have their default.
  Member write(flatbuffers::FlatBufferBuilder& out, std::string_view member, const Attributes& attributes) const;
  // Any other table of the schema, whose name has the namespace in front.
  flatbuffers::Offset<void> writeTable(flatbuffers::FlatBufferBuilder& out, const char* name,
                                       const Attributes& attributes) const;

 private:
  const reflection::Schema& schema_;
  std::map<std::string, const reflection::EnumVal*> members_;
};

}  // namespace ferry::kit
