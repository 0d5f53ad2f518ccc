// Long lists of names are kept as one string with a space between them, which takes a third of a table's room.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ferry {

std::vector<std::string> splitAt(char separator, std::string_view text);

bool hasWord(std::string_view words, std::string_view word);

// In upper or lower case. The extension is given in lower case, with its dot.
bool hasExtension(std::string_view name, std::string_view extension);

}  // namespace ferry
