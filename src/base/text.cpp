#include "base/text.h"

#include <array>
#include <cstdio>

namespace ferry {

void appendText(std::string& out, std::string_view part) { out += part; }

void appendInteger(std::string& out, int64_t number) { out += std::to_string(number); }

void appendReal(std::string& out, double number) {
  std::array<char, 32> digits{};
  std::snprintf(digits.data(), digits.size(), "%.9g", number);  // nine digits tell any two floats apart
  out += digits.data();
}

std::string concatenate(TextParts parts) {
  std::string out;
  for (const TextPart& part : parts) part.appendTo(out);
  return out;
}

std::string enumerate(const std::vector<std::string>& items, size_t most) {
  std::string out;
  for (size_t i = 0; i < items.size() && i < most; ++i) out += (i > 0 ? ", " : "") + items[i];
  return items.size() > most ? text(out, " and ", items.size() - most, " more") : out;
}

}  // namespace ferry
