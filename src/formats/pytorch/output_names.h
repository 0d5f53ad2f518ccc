// A graph's own names for its outputs, such as add_3, mean nothing to a user. Each is named by its place in the value
// that the module returns: keys and positions joined by "_", after "output" unless a key comes first.
#pragma once

#include "formats/encodings/json/json.h"

namespace ferry::pytorch {

using json::Json;

// One for each of the user's outputs, tensor or not: "output", "output_1_0", "logits", "parts_0".
std::vector<std::string> outputNames(const Json& graphModule);

}  // namespace ferry::pytorch
