// JSON as views into its text. Most of a model's text is stack traces and names that need no copy and no unescaping,
// and reading it as a general document would take longer than the rest of a conversion's listing.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ferry::json {

// A value of another kind than is asked for is an error.
struct Json {
  enum Kind : uint8_t { Word, String, Array, Object };  // a word is a number, true, false or null

  // The text must outlive the result.
  static Json parse(std::string_view text);
  // For a large text: the outermost items, each with its `raw` and none of its own items.
  static Json outline(std::string_view text);

  // Null for a member that is missing or null.
  const Json* find(std::string_view name) const;
  const Json& operator[](std::string_view name) const;
  const Json& at(size_t index) const;
  // Of a union that is written as an object with one member, whose key says which.
  const Json& chosen() const { return at(0); }

  bool isNull() const { return kind == Word && raw == "null"; }
  int64_t integer() const;
  // Also from the strings "Infinity", "-Infinity" and "NaN".
  double real() const;
  bool flag() const { return raw == "true"; }
  std::string string() const;

  Kind kind = Word;
  std::string_view key;  // within an object
  std::string_view raw;  // as it is written, but for a string's quotes
  std::vector<Json> items;
};

}  // namespace ferry::json
