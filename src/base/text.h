// Joins strings, numbers and lists into a message. std::format would cost a tenth of the wasm's size budget.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace ferry {

void appendText(std::string& out, std::string_view part);
void appendInteger(std::string& out, int64_t number);
void appendReal(std::string& out, double number);

template <class Number>
  requires std::is_arithmetic_v<Number>
void appendText(std::string& out, Number number) {
  if constexpr (std::is_integral_v<Number>)
    appendInteger(out, static_cast<int64_t>(number));
  else
    appendReal(out, number);
}

template <class Item>
void appendText(std::string& out, const std::vector<Item>& items) {
  out += '[';
  for (const Item& item : items) {
    if (&item != items.data()) out += ',';
    appendText(out, item);
  }
  out += ']';
}

// A reference to anything that has an `appendText` overload.
class TextPart {
 public:
  TextPart(const char* literal)
      : object_(literal), append_([](std::string& out, const void* p) { out += static_cast<const char*>(p); }) {}
  template <class T>
    requires(!std::is_array_v<T> && !std::is_pointer_v<T>)
  TextPart(const T& object)
      : object_(&object),
        append_([](std::string& out, const void* p) { appendText(out, *static_cast<const T*>(p)); }) {}

  void appendTo(std::string& out) const { append_(out, object_); }

 private:
  const void* object_;
  void (*append_)(std::string&, const void*);
};

using TextParts = std::initializer_list<TextPart>;

std::string concatenate(TextParts parts);

// text("axis ", 2, " of ", shape)
[[gnu::always_inline]] inline std::string text(const auto&... parts) { return concatenate({parts...}); }

// "a, b, c and 4 more"
std::string enumerate(const std::vector<std::string>& items, size_t most = 8);

}  // namespace ferry
