#pragma once

#include <nlohmann/json.hpp>

namespace ferry {

using Json = nlohmann::json;

// Names in a model need not be valid UTF-8.
inline std::string dump(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

}  // namespace ferry
