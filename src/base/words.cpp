#include "base/words.h"

#include <algorithm>
#include <cctype>

namespace ferry {

std::vector<std::string> splitAt(char separator, std::string_view text) {
  std::vector<std::string> pieces;
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find(separator, start), text.size());
    pieces.emplace_back(text.substr(start, end - start));
    start = end + 1;
  }
  return pieces;
}

bool hasWord(std::string_view words, std::string_view word) {
  for (size_t start = words.find(word); start != std::string_view::npos; start = words.find(word, start + 1)) {
    const size_t end = start + word.size();
    if ((start == 0 || words[start - 1] == ' ') && (end == words.size() || words[end] == ' ')) return true;
  }
  return false;
}

bool hasExtension(std::string_view name, std::string_view extension) {
  const auto lowered = [](unsigned char letter) { return static_cast<char>(std::tolower(letter)); };
  return name.size() >= extension.size() &&
         std::ranges::equal(name.substr(name.size() - extension.size()), extension, {}, lowered);
}

}  // namespace ferry
