// The values of fields that are not messages, from their spelling in text to their bytes on the wire.
#pragma once

#include <optional>
#include <string>

#include "formats/encodings/text_proto/schema.h"

namespace ferry {

// A number or a bool, with its tag. False if `word` is no value of that kind.
bool appendWireNumber(std::string& wire, int32_t number, TextField::Kind kind, std::string_view word);

}  // namespace ferry
