// The tokens that protobuf's text format and JSON share.
#pragma once

#include <string>
#include <string_view>

#include "base/text.h"

namespace ferry {

class Lexer {
 public:
  explicit Lexer(std::string_view source);

  // The first character of the next token, or 0 at the end. A NUL in the text is an error.
  char peek();
  // Takes the next token if it is this punctuation mark, or this word.
  bool accept(char mark);
  bool accept(std::string_view word);
  void expect(char mark);

  bool atString() { return peek() == '"' || peek() == '\''; }
  // Unescaped. Strings that follow each other are joined.
  std::string string();
  // A name or a number. `what` says which, for the error.
  std::string_view word(std::string_view what);

  std::string_view rest() const { return rest_; }
  int64_t line() const { return line_; }
  // An error that names the line.
  [[noreturn]] void reject(TextParts message) const;
  [[noreturn]] void rejectNext(std::string_view expected);

 private:
  size_t wordLength() const;
  void appendEscape(std::string& out);
  uint32_t digits(uint32_t base, int fewest, int most);
  uint32_t codePoint(int length);

  std::string_view rest_;
  int64_t line_ = 1;
};

}  // namespace ferry
