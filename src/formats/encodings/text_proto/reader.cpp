#include "formats/encodings/text_proto/reader.h"

#include <google/protobuf/stubs/strutil.h>

#include <cstdlib>
#include <map>

#include "base/error.h"
#include "formats/encodings/protobuf/wire.h"
#include "formats/encodings/text_proto/lexer.h"
#include "formats/encodings/text_proto/scalars.h"

namespace ferry {
namespace {

constexpr size_t deepestNesting = 64;

// One parser reads protobuf's text format and its JSON, which differ little. A null field is one that is being skipped.
class Parser {
 public:
  Parser(std::string_view source, TextSchema schema, bool isJson) : lexer_(source), schema_(schema), isJson_(isJson) {}

  WireMessage parse() {
    if (isJson_) lexer_.expect('{');
    const std::string wire = members(&schema_, isJson_ ? '}' : '\0');
    if (lexer_.peek() != 0) lexer_.rejectNext("the end of the file");
    return {memorySource(wire), std::move(unknown_)};
  }

 private:
  struct Step {
    const TextField* field;
    int64_t index;
  };

  // Whether there is another member before `closer`, which is 0 for the end of the file.
  bool continues(char closer) {
    if (!lexer_.accept(',')) lexer_.accept(';');
    if (lexer_.peek() != 0) return !lexer_.accept(closer);
    if (closer != 0) lexer_.expect(closer);
    return false;
  }

  std::string members(const TextSchema* message, char closer) {
    std::string wire;
    std::map<int32_t, int64_t> counts;
    while (continues(closer)) {
      const int64_t line = lexer_.line();
      const std::string name = fieldName();
      const TextField* field = message ? message->find(name, isJson_) : nullptr;
      int64_t& count = counts[field ? field->number : 0];
      if (field && !field->isRepeated && count > 0) lexer_.reject({name, " is given twice"});
      if (isJson_ || !std::string_view("{<[").contains(lexer_.peek())) lexer_.expect(':');
      lexer_.peek();
      const std::string_view start = lexer_.rest();
      values(wire, field, count);
      if (message && !field) unknown_.push_back({pathTo(name), line, textSince(start)});
    }
    return wire;
  }

  std::string textSince(std::string_view start) const {
    const std::string_view taken = start.substr(0, start.size() - lexer_.rest().size());
    return std::string(taken.substr(0, taken.find_last_not_of(" \t\r\n") + 1));
  }

  std::string fieldName() {
    if (isJson_) return lexer_.string();
    if (!lexer_.accept('[')) return std::string(lexer_.word("the name of a field"));
    // An extension, or the type of an Any: [domain/package.Message]
    std::string name(lexer_.word("the name of an extension"));
    while (lexer_.accept('/')) name += text("/", lexer_.word("the name of a type"));
    lexer_.expect(']');
    return text("[", name, "]");
  }

  std::string pathTo(std::string_view name) const {
    std::string path;
    for (const auto& [field, index] : path_)
      path += field->isRepeated ? text(field->name, "[", index, "].") : text(field->name, ".");
    return path += name;
  }

  void values(std::string& wire, const TextField* field, int64_t& count) {
    if (path_.size() >= deepestNesting) lexer_.reject({"fields are nested more than ", deepestNesting, " deep"});
    if (isJson_ && lexer_.accept("null")) return;
    path_.push_back({field, count});
    const bool takesList = !field || field->isRepeated;
    if (takesList && lexer_.accept('['))
      list(wire, field);
    else if (isJson_ && field && takesList && lexer_.accept('{'))
      map(wire, *field);
    else
      value(wire, field);
    count = path_.back().index;
    path_.pop_back();
  }

  void list(std::string& wire, const TextField* field) {
    int64_t skipped = 0;
    while (continues(']')) {
      if (field)
        value(wire, field);
      else
        values(wire, nullptr, skipped);  // an unknown list may hold lists
    }
  }

  void map(std::string& wire, const TextField& field) {
    const TextSchema entry = schema_.typeOf(field);
    if (!entry.find("key")) lexer_.reject({field.name, " must be a list"});
    for (; continues('}'); ++path_.back().index) {
      std::string pair;
      int64_t count = 0;
      protobuf::appendBytes(pair, 1, lexer_.string());
      lexer_.expect(':');
      values(pair, entry.find(2), count);
      protobuf::appendBytes(wire, field.number, pair);
    }
  }

  void value(std::string& wire, const TextField* field) {
    if (!field)
      skipValue();
    else if (field->kind == TextField::Message)
      protobuf::appendBytes(wire, field->number, message(schema_.typeOf(*field)));
    else if (field->kind == TextField::String || field->kind == TextField::Binary)
      protobuf::appendBytes(wire, field->number,
                            isJson_ && field->kind == TextField::Binary ? bytes() : lexer_.string());
    else
      number(wire, *field);
    ++path_.back().index;
  }

  void skipValue() {
    if (lexer_.atString())
      lexer_.string();
    else if (lexer_.accept('{'))
      members(nullptr, '}');
    else if (lexer_.accept('<'))
      members(nullptr, '>');
    else
      lexer_.word("a value");
  }

  std::string message(TextSchema type) {
    if (lexer_.accept('<')) return members(&type, '>');
    lexer_.expect('{');
    return members(&type, '}');
  }

  // Base64, or the list of numbers that protobuf.js writes.
  std::string bytes() {
    if (!lexer_.accept('[')) {
      std::string decoded;
      if (!google::protobuf::Base64Unescape(lexer_.string(), &decoded))
        lexer_.reject({"a string of bytes is not in base64"});
      return decoded;
    }
    std::string result;
    while (continues(']')) result += static_cast<char>(std::atoi(std::string(lexer_.word("a byte")).c_str()));
    return result;
  }

  void number(std::string& wire, const TextField& field) {
    std::string word = isJson_ && lexer_.atString() ? lexer_.string() : std::string(lexer_.word("a value"));
    if (isJson_ && word.ends_with(".0")) word.resize(word.size() - 2);  // JSON has one kind of number
    const bool isEnum = field.kind == TextField::Enum;
    const TextField* named = isEnum ? schema_.typeOf(field).find(word) : nullptr;
    if (!appendWireNumber(wire, field.number, field.kind, named ? text(named->number) : word))
      lexer_.reject({word.substr(0, 40), " is not a value that ", field.name, " can have"});
  }

  Lexer lexer_;
  TextSchema schema_;
  bool isJson_;
  std::vector<Step> path_;
  std::vector<UnknownField> unknown_;
};

}  // namespace

WireMessage wireFromText(const Source& source, TextSchema message) {
  return Parser(readString(source, 0, source.size()), message, false).parse();
}

WireMessage wireFromJson(const Source& source, TextSchema message) {
  return Parser(readString(source, 0, source.size()), message, true).parse();
}

std::string firstTextField(std::string_view head) {
  Lexer lexer(head);
  try {
    const std::string_view name = lexer.word("a name");
    return std::string(std::string_view(":{<").contains(lexer.peek()) ? name : "");
  } catch (const Error&) {
    return {};
  }
}

}  // namespace ferry
