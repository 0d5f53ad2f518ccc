#include "formats/encodings/text_proto/lexer.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "base/error.h"

namespace ferry {
namespace {

constexpr std::string_view byteOrderMark = "\xEF\xBB\xBF";

uint32_t digitValue(char letter) {
  const int lower = std::tolower(static_cast<unsigned char>(letter));
  return static_cast<uint32_t>(std::string_view("0123456789abcdef").find(static_cast<char>(lower)));
}

void appendUtf8(std::string& out, uint32_t code) {
  const int trailing = (code >= 0x80 ? 1 : 0) + (code >= 0x800 ? 1 : 0) + (code >= 0x10000 ? 1 : 0);
  constexpr std::array leadingBits{0x00U, 0xC0U, 0xE0U, 0xF0U};
  out += static_cast<char>(leadingBits.at(trailing) | code >> (6 * trailing));
  for (int i = trailing - 1; i >= 0; --i) out += static_cast<char>(0x80 | (code >> (6 * i) & 0x3F));
}

}  // namespace

Lexer::Lexer(std::string_view source) : rest_(source) {
  if (rest_.starts_with(byteOrderMark)) rest_.remove_prefix(byteOrderMark.size());
}

char Lexer::peek() {
  for (bool inComment = false; !rest_.empty(); rest_.remove_prefix(1)) {
    const char next = rest_[0];
    const bool endsLine = next == '\n' || (next == '\r' && !rest_.starts_with("\r\n"));
    if (next == '\0') reject({"there is a NUL byte, so this is not UTF-8 text"});
    line_ += endsLine ? 1 : 0;
    inComment = !endsLine && (inComment || next == '#');
    if (!inComment && std::isspace(static_cast<unsigned char>(next)) == 0) return next;
  }
  return 0;
}

bool Lexer::accept(char mark) {
  if (peek() != mark) return false;
  rest_.remove_prefix(1);
  return true;
}

bool Lexer::accept(std::string_view word) {
  if (peek() != word[0] || rest_.substr(0, wordLength()) != word) return false;
  rest_.remove_prefix(word.size());
  return true;
}

void Lexer::expect(char mark) {
  if (!accept(mark)) rejectNext(std::string{'\'', mark, '\''});
}

size_t Lexer::wordLength() const {
  const auto end = std::ranges::find_if(rest_, [](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) == 0 && !std::string_view("_+-.").contains(letter);
  });
  return static_cast<size_t>(end - rest_.begin());
}

std::string_view Lexer::word(std::string_view what) {
  peek();
  const std::string_view word = rest_.substr(0, wordLength());
  if (word.empty()) rejectNext(what);
  rest_.remove_prefix(word.size());
  return word;
}

std::string Lexer::string() {
  if (!atString()) rejectNext("a string in quotes");
  std::string out;
  while (atString()) {
    const char quote = rest_[0];
    rest_.remove_prefix(1);
    for (;;) {
      if (rest_.empty() || rest_[0] == '\n') reject({"a string has no closing quote"});
      const char next = rest_[0];
      rest_.remove_prefix(1);
      if (next == quote) break;
      if (next == '\\')
        appendEscape(out);
      else
        out += next;
    }
  }
  return out;
}

void Lexer::appendEscape(std::string& out) {
  constexpr std::string_view letters = "abfnrtv\\'\"?/";
  constexpr std::string_view meanings = "\a\b\f\n\r\t\v\\'\"?/";
  if (rest_.empty()) return;
  const char letter = rest_[0];
  const bool isOctal = digitValue(letter) < 8;
  rest_.remove_prefix(isOctal ? 0 : 1);
  if (isOctal)
    out += static_cast<char>(digits(8, 1, 3));
  else if (letter == 'x' || letter == 'X')
    out += static_cast<char>(digits(16, 1, 2));
  else if (letter == 'u' || letter == 'U')
    appendUtf8(out, codePoint(letter == 'u' ? 4 : 8));
  else if (letters.contains(letter))
    out += meanings[letters.find(letter)];
  else
    reject({"a string has an unknown escape; a backslash is written \\\\"});
}

uint32_t Lexer::digits(uint32_t base, int fewest, int most) {
  uint32_t value = 0;
  int count = 0;
  for (; count < most && !rest_.empty() && digitValue(rest_[0]) < base; ++count, rest_.remove_prefix(1))
    value = value * base + digitValue(rest_[0]);
  if (count < fewest) reject({"an escape in a string has too few digits"});
  return value;
}

uint32_t Lexer::codePoint(int length) {
  const uint32_t code = digits(16, length, length);
  if (code > 0x10FFFF) reject({"an escape in a string is beyond Unicode"});
  const bool isHighSurrogate = code >= 0xD800 && code < 0xDC00;
  if (!isHighSurrogate || !rest_.starts_with("\\u")) return code;
  rest_.remove_prefix(2);
  return 0x10000 + ((code & 0x3FF) << 10 | (digits(16, 4, 4) & 0x3FF));
}

void Lexer::reject(TextParts message) const { invalid("line ", line_, ": ", concatenate(message)); }

void Lexer::rejectNext(std::string_view expected) {
  constexpr size_t longestQuote = 40;
  const auto next = static_cast<unsigned char>(peek());
  if (next == 0) reject({"the file ends where ", expected, " should be"});
  if (std::isprint(next) == 0) reject({"expected ", expected, ", but found a character that is not ASCII text"});
  reject({"expected ", expected, ", but found ", rest_.substr(0, std::clamp<size_t>(wordLength(), 1, longestQuote))});
}

}  // namespace ferry
