#pragma once

#include <string>
#include <string_view>

namespace ferry::tflite {

std::string jsonString(std::string_view content);

// The repr of strings, numbers, True, False and None, in lists, tuples and dicts, as JSON in the same order.
// Anything else is `unsupported`.
std::string pythonLiteralAsJson(std::string_view literal);

}  // namespace ferry::tflite
