#include "formats/tflite/python_literal.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "base/error.h"

namespace ferry::tflite {
namespace {

constexpr int mostNesting = 16;

void appendEscape(std::string& out, uint32_t codePoint) {
  constexpr uint32_t firstPaired = 0x10000;
  if (codePoint >= firstPaired) {
    appendEscape(out, 0xd800 + ((codePoint - firstPaired) >> 10));
    appendEscape(out, 0xdc00 + (codePoint & 0x3ff));
    return;
  }
  out += "\\u";
  for (int shift = 12; shift >= 0; shift -= 4) out += "0123456789abcdef"[(codePoint >> shift) & 15];
}

void appendEscaped(std::string& out, char letter) {
  if (static_cast<unsigned char>(letter) < ' ') return appendEscape(out, letter);
  if (letter == '"' || letter == '\\') out += '\\';
  out += letter;
}

class Translator {
 public:
  explicit Translator(std::string_view literal) : rest_(literal) {}

  std::string whole() {
    std::string json = value(0);
    if (!rest_.empty()) refuse();
    return json;
  }

 private:
  [[noreturn]] static void refuse() { unsupported("it is no Python literal"); }

  std::string_view take(size_t count) {
    if (count > rest_.size()) refuse();
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  bool skip(char mark) {
    take(std::min(rest_.find_first_not_of(' '), rest_.size()));
    if (!rest_.starts_with(mark)) return false;
    take(1);
    return true;
  }

  std::string value(int depth) {
    if (depth > mostNesting) refuse();
    if (skip('{')) return "{" + items('}', depth) + "}";
    if (skip('[')) return "[" + items(']', depth) + "]";
    if (skip('(')) return "[" + items(')', depth) + "]";
    if (skip('\'')) return string('\'');
    return skip('"') ? string('"') : word();
  }

  std::string items(char closing, int depth) {
    std::string json;
    while (!skip(closing)) {
      std::string item = value(depth + 1);
      if (closing == '}') {
        if (!skip(':')) refuse();
        if (!item.starts_with('"')) item = jsonString(item);
        item += ": " + value(depth + 1);
      }
      json += (json.empty() ? "" : ", ") + item;
      if (!skip(',') && !rest_.starts_with(closing)) refuse();
    }
    return json;
  }

  std::string string(char quote) {
    std::string json = "\"";
    for (char letter = take(1)[0]; letter != quote; letter = take(1)[0]) {
      if (letter == '\\')
        escape(json);
      else
        appendEscaped(json, letter);
    }
    return json + '"';
  }

  void escape(std::string& json) {
    const char kind = take(1)[0];
    const size_t digits = kind == 'x' ? 2 : kind == 'u' ? 4 : kind == 'U' ? 8 : 0;
    if (digits > 0)
      appendEscape(json, static_cast<uint32_t>(std::strtoul(std::string(take(digits)).c_str(), nullptr, 16)));
    else if (std::string_view("nrt").contains(kind))
      json += {'\\', kind};
    else
      appendEscaped(json, kind);
  }

  std::string word() {
    std::string word(take(std::min(rest_.find_first_of(" ,:)]}"), rest_.size())));
    if (word == "True") return "true";
    if (word == "False") return "false";
    if (word == "None") return "null";
    if (word.empty() || word.find_first_not_of("0123456789+-.e") != std::string::npos) refuse();
    return word;
  }

  std::string_view rest_;
};

}  // namespace

std::string jsonString(std::string_view content) {
  std::string json = "\"";
  for (const char letter : content) appendEscaped(json, letter);
  return json + '"';
}

std::string pythonLiteralAsJson(std::string_view literal) { return Translator(literal).whole(); }

}  // namespace ferry::tflite
