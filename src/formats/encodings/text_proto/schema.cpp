#include "formats/encodings/text_proto/schema.h"

#include <cctype>

namespace ferry {
namespace {

bool isCamelCaseOf(std::string_view camel, std::string_view snake) {
  for (const char letter : camel) {
    const bool startsWord = snake.starts_with('_');
    snake.remove_prefix(startsWord ? 1 : 0);
    if (snake.empty() || letter != (startsWord ? std::toupper(snake[0]) : snake[0])) return false;
    snake.remove_prefix(1);
  }
  return snake.empty();
}

}  // namespace

const TextField* TextSchema::find(std::string_view name, bool allowsCamelCase) const {
  for (const TextField& field : fields)
    if (field.owner == id && (field.name == name || (allowsCamelCase && isCamelCaseOf(name, field.name))))
      return &field;
  return nullptr;
}

const TextField* TextSchema::find(int64_t number) const {
  for (const TextField& field : fields)
    if (field.owner == id && field.number == number) return &field;
  return nullptr;
}

}  // namespace ferry
