// A protobuf message that stays in its file and is read by field name. So Caffe's generations of layers, which number
// the same fields differently, read alike, and weights are never copied.
#pragma once

#include "formats/encodings/protobuf/wire.h"
#include "formats/encodings/text_proto/schema.h"
#include "formats/import/listing.h"

namespace ferry::caffe {

// A field that the message's type lacks counts as absent. Of a singular field that is repeated, the last one holds.
class Message {
 public:
  Message(const SourcePtr& file, TextSchema schema) : Message(file, schema, 0, file->size()) {}

  bool has(std::string_view name) const { return !occurrences(name).empty(); }

  Ints ints(std::string_view name) const;
  std::vector<double> reals(std::string_view name) const;
  // Of strings, or the names of an enum's values.
  std::vector<std::string> texts(std::string_view name) const;
  std::vector<Message> children(std::string_view name) const;
  // The elements of a list of floats or doubles, unread.
  SourcePtr payload(std::string_view name) const;

  int64_t integer(std::string_view name, int64_t fallback = 0) const;
  std::string text(std::string_view name, std::string_view fallback = "") const;
  // An empty message if it is absent.
  Message child(std::string_view name) const;

  // Adds every field, with those of a nested message as "outer.inner".
  void addFields(NodeAttributes& attributes, const std::string& prefix = "") const;
  // Only the fields that the schema lacks, by number.
  void addUnknownFields(NodeAttributes& attributes, const std::string& prefix) const;

 private:
  Message(SourcePtr file, TextSchema schema, uint64_t begin, uint64_t end);

  std::vector<protobuf::WireField> occurrences(std::string_view name) const;
  std::vector<const TextField*> presentFields() const;

  SourcePtr file_;
  TextSchema schema_;
  std::vector<protobuf::WireField> fields_;
};

}  // namespace ferry::caffe
