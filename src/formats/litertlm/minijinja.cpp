// MiniJinja has no Python methods. The runtime rewrites some with regular expressions, which miss nested calls and also
// match inside strings (runtime/components/prompt_template.cc), so we leave nothing for them to match. Its test
// `is none` holds for undefined values only (runtime/components/rust/minijinja_template.rs).
#include "formats/litertlm/minijinja.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "base/error.h"
#include "base/words.h"

namespace ferry::litertlm {
namespace {

constexpr size_t nowhere = std::string::npos;
constexpr int mostNesting = 100;

struct Method {
  std::string_view name;
  size_t argumentCount;
  std::string_view form;  // $0 is the object, and $1 and $2 are the arguments
};

constexpr auto methods = std::to_array<Method>({
    {"strip", 0, "$0 | trim"},
    {"strip", 1, "$0 | trim($1)"},
    {"lstrip", 0, "$0 | lstrip"},
    {"lstrip", 1, "$0 | lstrip($1)"},
    {"rstrip", 0, "$0 | rstrip"},
    {"rstrip", 1, "$0 | rstrip($1)"},
    {"upper", 0, "$0 | upper"},
    {"lower", 0, "$0 | lower"},
    {"title", 0, "$0 | title"},
    {"capitalize", 0, "$0 | capitalize"},
    {"replace", 2, "$0 | replace($1, $2)"},
    {"split", 0, "$0 | split | list"},
    {"split", 1, "$0 | split($1) | list"},
    {"split", 2, "$0 | split($1, $2) | list"},
    {"splitlines", 0, "$0 | lines"},
    {"join", 1, "($1) | join($0)"},
    {"startswith", 1, "$0 is startingwith($1)"},
    {"endswith", 1, "$0 is endingwith($1)"},
    {"items", 0, "$0 | items"},
    {"keys", 0, "$0 | list"},
    {"values", 0, "$0 | items | map('last') | list"},
    // The filter `default` takes none for no argument.
    {"get", 1, "[$0[$1], none] | select('defined') | first"},
    {"get", 2, "[$0[$1], $2] | select('defined') | first"},
});

bool isWordCharacter(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }
bool isSpace(char c) { return std::isspace(static_cast<unsigned char>(c)) != 0; }

std::string_view wordAt(std::string_view rest) {
  return {rest.begin(), std::ranges::find_if_not(rest, isWordCharacter)};
}

// Text or a string in which the dot of anything like a method call is written as `dot`.
std::string hidingCalls(std::string_view plain, std::string_view dot) {
  std::string out;
  for (size_t i = 0; i < plain.size(); ++i) {
    const std::string_view name = plain[i] == '.' ? wordAt(plain.substr(i + 1)) : "";
    const bool isCall = !name.empty() && plain.substr(i + 1 + name.size()).starts_with('(');
    out += isCall ? dot : plain.substr(i, 1);
  }
  return out;
}

std::string methodCall(const std::string& object, std::string_view name, const std::vector<std::string>& arguments) {
  const auto method = std::ranges::find_if(
      methods, [&](const Method& each) { return each.name == name && each.argumentCount == arguments.size(); });
  const bool takesTuple = name.ends_with("swith") && !arguments.empty() && arguments[0].starts_with('(');
  if (method == methods.end() || takesTuple)
    unsupported("its chat template has a call of .", name, "() that LiteRT-LM cannot render; rewrite it with filters");
  std::string out = "(";
  for (size_t i = 0; i < method->form.size(); ++i) {
    if (method->form[i] != '$') {
      out += method->form[i];
      continue;
    }
    const size_t index = method->form[++i] - '0';
    out += index == 0 ? object : arguments[index - 1];
  }
  return out + ")";
}

class Respeller {
 public:
  explicit Respeller(std::string_view source) : rest_(source) {}

  std::string whole() {
    std::string out;
    while (!rest_.empty()) {
      out += hidingCalls(take(nextTag()), "{{ '.' }}");
      if (rest_.starts_with("{#"))
        out += takeThrough("#}");
      else if (rest_.starts_with("{{"))
        out += tag("}}");
      else if (!rest_.empty())
        out += statement();
    }
    return out;
  }

 private:
  // An expression so far.
  struct Expression {
    std::string code;
    size_t operand = nowhere;  // where the operand starts that a dot or a bracket would continue
    bool expectsTest = false;  // it ends in `is` or `is not`
    size_t tested = nowhere;   // where the operand in front of that starts
  };

  std::string_view take(size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string_view takeThrough(std::string_view end) {
    const size_t position = rest_.find(end);
    if (position == nowhere) invalid("its chat template lacks a closing ", end);
    return take(position + end.size());
  }

  size_t nextTag() const {
    size_t brace = rest_.find('{');
    while (brace != nowhere && rest_.substr(brace + 1, 1).find_first_of("{%#") == nowhere)
      brace = rest_.find('{', brace + 1);
    return brace;
  }

  std::string tag(std::string_view end) {
    std::string out(take(2));
    out += expression(end, 0);
    return out.append(takeThrough(end));
  }

  std::string statement() {
    std::string out(take(rest_.find_first_not_of("-+ \t\n", 2)));
    const std::string_view keyword = take(wordAt(rest_).size());
    if (keyword == "raw") return out.append(keyword).append(takeThrough("endraw")).append(takeThrough("%}"));
    if (hasWord("break continue", keyword))
      unsupported("its chat template has {% ", keyword, " %}, which LiteRT-LM cannot render; rewrite it with an if");
    // transformers' marks around an answer are blocks, and so take part in the trimming of white space.
    if (keyword == "generation")
      out += "if true";
    else
      out += keyword == "endgeneration" ? "endif" : keyword;
    out += expression("%}", 0);
    return out.append(takeThrough("%}"));
  }

  // Up to `end`, or within brackets up to a comma too.
  std::string expression(std::string_view end, int depth) {
    if (depth > mostNesting) invalid("its chat template nests brackets more than ", mostNesting, " deep");
    Expression e;
    while (!rest_.empty() && !rest_.starts_with(end) && (depth == 0 || rest_[0] != ',')) {
      const char next = rest_[0];
      if (isWordCharacter(next)) {
        addWord(e);
      } else if (next == '.') {
        addMember(e, depth);
      } else if (std::string_view("\"'([{").contains(next)) {
        if (e.operand == nowhere) e.operand = e.code.size();
        e.code += next == '"' || next == '\'' ? quoted() : bracketed(depth);
      } else {
        if (!isSpace(next)) e.operand = nowhere;
        e.code += take(1);
      }
    }
    return e.code;
  }

  // MiniJinja can iterate over none. The result of a filter is left as it is.
  static void excludeNone(Expression& e) {
    if (e.tested == nowhere) return;
    const size_t before = e.code.substr(0, e.tested).find_last_not_of(" \t\n");
    if (before != nowhere && e.code[before] == '|') return;
    e.code.insert(e.code.rfind("is"), ", 0] | reject('eq', none) | first) ");
    e.code.insert(e.tested, "([");
  }

  void addWord(Expression& e) {
    const std::string_view word = take(wordAt(rest_).size());
    if (word == "is") e.tested = e.operand;
    if (e.expectsTest && word == "iterable") excludeNone(e);
    e.operand = hasWord("and or not in is if else", word) ? nowhere : e.code.size();
    e.code += e.expectsTest && word == "none" ? "eq(none)" : word;
    e.expectsTest = word == "is" || (e.expectsTest && word == "not");
  }

  void addMember(Expression& e, int depth) {
    take(1);
    const std::string_view name = take(wordAt(rest_).size());
    const std::string object = e.operand == nowhere ? "" : e.code.substr(e.operand);
    if (!rest_.starts_with('(') || object.empty() || object == "loop") {
      e.code.append(".").append(name);
      return;
    }
    take(1);
    e.code.resize(e.operand);
    e.code += methodCall(object, name, itemsUpTo(")", depth));
  }

  std::string quoted() {
    size_t end = 1;
    while (end < rest_.size() && rest_[end] != rest_[0]) end += rest_[end] == '\\' ? 2 : 1;
    if (end >= rest_.size()) invalid("its chat template has a string without a closing quote");
    return hidingCalls(take(end + 1), "\\u002e");
  }

  std::vector<std::string> itemsUpTo(std::string_view end, int depth) {
    std::vector<std::string> items;
    if (!rest_.starts_with(end)) items.push_back(expression(end, depth + 1));
    while (rest_.starts_with(',')) {
      take(1);
      items.push_back(expression(end, depth + 1));
    }
    takeThrough(end);
    return items;
  }

  std::string bracketed(int depth) {
    std::string out(take(1));
    const std::string_view end = std::string_view(")]}").substr(std::string_view("([{").find(out), 1);
    const std::vector<std::string> items = itemsUpTo(end, depth);
    for (const std::string& item : items) out.append(&item == items.data() ? "" : ",").append(item);
    return out.append(end);
  }

  std::string_view rest_;
};

}  // namespace

// Jinja takes every line ending for a line feed, and drops the last.
std::string respellForMiniJinja(std::string_view source) {
  std::string lines;
  for (size_t i = 0; i < source.size(); ++i)
    if (!source.substr(i).starts_with("\r\n")) lines += source[i] == '\r' ? '\n' : source[i];
  if (lines.ends_with('\n')) lines.pop_back();
  return Respeller(lines).whole();
}

std::string jinjaString(std::string_view content) {
  std::string out = "\"";
  for (const char c : content) {
    if (c == '"' || c == '\\') out += '\\';
    out += c;
  }
  return hidingCalls(out, "\\u002e") + '"';
}

}  // namespace ferry::litertlm
