// Publishers write their templates for Python's Jinja, and LiteRT-LM renders them in MiniJinja.
#pragma once

#include <string>
#include <string_view>

namespace ferry::litertlm {

// The same template in what the runtime understands. A construct that has no such form is refused by name.
std::string respellForMiniJinja(std::string_view source);

std::string jinjaString(std::string_view content);

}  // namespace ferry::litertlm
