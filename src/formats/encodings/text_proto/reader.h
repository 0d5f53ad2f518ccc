// Turns protobuf's text format (.prototxt, .pbtxt) and its JSON mapping into wire bytes, which protobuf-lite can parse.
//
//   const WireMessage net = wireFromText(*file.content(), caffe_fields::NetParameter);
//
// Errors name the line.
#pragma once

#include "base/source.h"
#include "formats/encodings/text_proto/schema.h"

namespace ferry {

// A field that the schema lacks. It is skipped, and the caller decides whether that matters.
struct UnknownField {
  std::string path;  // "layer[3].pooling_param.ceil_mode"
  int64_t line;
  std::string value;  // as the file spells it
};

struct WireMessage {
  SourcePtr bytes;
  std::vector<UnknownField> unknownFields;
};

WireMessage wireFromText(const Source& source, TextSchema message);
// A map is a repeated message in the schema, with the key as field 1 and the value as field 2.
WireMessage wireFromJson(const Source& source, TextSchema message);

// The name of the first field in the text format, or nothing if `head` does not start like that format.
std::string firstTextField(std::string_view head);

}  // namespace ferry
