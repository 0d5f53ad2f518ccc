#include "formats/encodings/json/json.h"

#include <charconv>
#include <cstdlib>

#include "base/error.h"
#include "formats/encodings/text_proto/lexer.h"

namespace ferry::json {
namespace {

constexpr int mostNesting = 200;

class Parser {
 public:
  Parser(std::string_view text, bool keepsNested)
      : start_(text.data()), next_(start_), end_(start_ + text.size()), keepsNested_(keepsNested) {}

  void parseWhole(Json& value) {
    parse(value, 0);
    if (peek() != 0) reject();
  }

 private:
  void parse(Json& value, int depth) {
    if (depth > mostNesting) reject();
    const char first = peek();
    if (first == '"') {
      value.kind = Json::String;
      value.raw = quoted();
      return;
    }
    const char* begin = next_;
    if (first == '[' || first == '{')
      parseItems(value, depth);
    else
      skipWord();
    value.raw = {begin, next_};
  }

  void parseItems(Json& value, int depth) {
    value.kind = *next_++ == '[' ? Json::Array : Json::Object;
    const char closing = value.kind == Json::Array ? ']' : '}';
    if (accept(closing)) return;
    Json dropped;
    do {
      Json& item = keepsNested_ || depth == 0 ? value.items.emplace_back() : dropped;
      if (value.kind == Json::Object) {
        item.key = quoted();
        expect(':');
      }
      parse(item, depth + 1);
    } while (accept(','));
    expect(closing);
  }

  void skipWord() {
    const char* begin = next_;
    while (next_ != end_ && *next_ > ' ' && *next_ != ',' && *next_ != ']' && *next_ != '}') ++next_;
    if (next_ == begin) reject();
  }

  std::string_view quoted() {
    expect('"');
    const char* begin = next_;
    const char* at = begin;
    while (at != end_ && *at != '"') at += *at == '\\' && at + 1 != end_ ? 2 : 1;
    next_ = at;
    expect('"');
    return {begin, at};
  }

  // The first character of the next token, or 0 at the end.
  char peek() {
    while (next_ != end_ && (*next_ == ' ' || *next_ == '\n' || *next_ == '\r' || *next_ == '\t')) ++next_;
    return next_ == end_ ? '\0' : *next_;
  }

  bool accept(char mark) {
    if (peek() != mark) return false;
    ++next_;
    return true;
  }

  void expect(char mark) {
    if (!accept(mark)) reject();
  }

  [[noreturn]] void reject() const { invalid("its JSON is damaged at byte ", next_ - start_); }

  const char* start_;
  const char* next_;
  const char* end_;
  bool keepsNested_;
};

[[noreturn]] void rejectValue(const Json& value, const char* expected) {
  constexpr size_t longestQuote = 40;
  invalid("its JSON has ", value.raw.substr(0, longestQuote), " where ", expected, " should be");
}

}  // namespace

Json Json::parse(std::string_view text) {
  Json whole;
  Parser(text, /*keepsNested=*/true).parseWhole(whole);
  return whole;
}

Json Json::outline(std::string_view text) {
  Json whole;
  Parser(text, /*keepsNested=*/false).parseWhole(whole);
  return whole;
}

const Json* Json::find(std::string_view name) const {
  for (const Json& item : items)
    if (item.key == name) return item.isNull() ? nullptr : &item;
  return nullptr;
}

const Json& Json::operator[](std::string_view name) const {
  const Json* member = find(name);
  if (!member) invalid("its JSON lacks the field ", name);
  return *member;
}

const Json& Json::at(size_t index) const {
  if (index >= items.size()) rejectValue(*this, "more items");
  return items[index];
}

int64_t Json::integer() const {
  int64_t number = 0;
  const char* end = raw.data() + raw.size();
  const auto [stop, error] = std::from_chars(raw.data(), end, number);
  if (stop != end || error != std::errc()) rejectValue(*this, "an integer");
  return number;
}

double Json::real() const {
  const std::string digits(raw);
  char* stop = nullptr;
  const double number = std::strtod(digits.c_str(), &stop);
  if (digits.empty() || *stop != '\0') rejectValue(*this, "a number");
  return number;
}

std::string Json::string() const {
  if (kind != String) rejectValue(*this, "a string");
  return raw.contains('\\') ? Lexer({raw.data() - 1, raw.size() + 2}).string() : std::string(raw);
}

}  // namespace ferry::json
