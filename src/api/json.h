#pragma once

#include <nlohmann/json.hpp>

#include "base/message.h"

namespace ferry {

using Json = nlohmann::json;

// Names in a model need not be valid UTF-8.
inline std::string dump(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

// A list of texts and {option, value?}, where the value is one that the option takes.
void to_json(Json& json, const Message& message);

}  // namespace ferry
