// The names and types that protobuf-lite leaves out. For each schema/NAME.proto the build writes
// "schema/NAME_fields.h", which has a `NAME_fields::Message` for every message and enum (`Outer_Inner` for a nested
// one).
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace ferry {

// A field of a message, or a value of an enum.
struct TextField {
  enum Kind : uint8_t {
    Integer32,
    Integer64,
    Unsigned32,
    Unsigned64,
    Bool,
    Float,
    Double,
    String,
    Binary,
    Enum,
    Message
  };

  std::string_view name;
  int32_t number;
  int16_t owner;  // the message or enum that it belongs to
  int16_t type;   // the message or enum that it holds
  Kind kind;
  bool isRepeated;
};

// One message or enum of a schema.
struct TextSchema {
  // Null if there is none. JSON may spell the name in camel case.
  const TextField* find(std::string_view name, bool allowsCamelCase = false) const;
  const TextField* find(int64_t number) const;
  TextSchema typeOf(const TextField& field) const { return {fields, field.type}; }

  std::span<const TextField> fields;  // of the whole schema
  int16_t id;
};

}  // namespace ferry
