#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <map>
#include <utility>

#include "base/error.h"
#include "ir/builder.h"
#include "ir/noise.h"
#include "ops/text/table.h"
#include "ops/text/text_form.h"

namespace ferry {
namespace {

class Parser {
 public:
  explicit Parser(std::string_view source) : source_(source) {}

  std::unique_ptr<Graph> graph() {
    auto graph = std::make_unique<Graph>();
    Names names;
    list("(", ")", [&] {
      const std::string name = word();
      expect(":");
      names[name] = graph->addInput(type(), name);
    });
    Builder b(*graph);
    graph->setOutputs(block(b, names));
    return graph;
  }

 private:
  using Names = std::map<std::string, Value*>;

  char peek() {
    while (std::isspace(source_[position_])) ++position_;
    return source_[position_];
  }

  bool accept(std::string_view token) {
    peek();
    if (source_.compare(position_, token.size(), token) != 0) return false;
    position_ += token.size();
    return true;
  }

  [[noreturn]] void expected(std::string_view what) const {
    fail(ErrorCode::Internal, "the graph's text needs ", what, " before: ", source_.substr(position_, 40));
  }

  void expect(std::string_view token) {
    if (!accept(token)) expected(token);
  }

  std::string word() {
    peek();
    const size_t start = position_;
    while (std::isalnum(source_[position_]) || source_[position_] == '_') ++position_;
    if (position_ == start) expected("a name");
    return source_.substr(start, position_ - start);
  }

  double real() {
    const char* start = source_.c_str() + position_;
    char* end = nullptr;
    const double value = std::strtod(start, &end);
    if (end == start) expected("a number");
    position_ += end - start;
    return value;
  }

  void separated(const std::function<void()>& item) {
    for (item(); accept(",");) item();
  }

  void list(std::string_view open, std::string_view close, const std::function<void()>& item) {
    expect(open);
    if (accept(close)) return;
    separated(item);
    expect(close);
  }

  std::vector<double> reals(std::string_view open = "[", std::string_view close = "]") {
    std::vector<double> values;
    list(open, close, [&] { values.push_back(real()); });
    return values;
  }

  Dim factor() {
    if (accept("-")) return -factor();
    if (accept("?")) return Dim::symbol();
    if (accept("(")) {
      const Dim inner = dim();
      expect(")");
      return inner;
    }
    const std::string name = word();
    if (std::isdigit(name[0])) return std::strtoll(name.c_str(), nullptr, 10);
    return symbols_.emplace(name, Dim::symbol(name)).first->second;
  }

  Dim term() {
    Dim value = factor();
    for (;;) {
      if (accept("*"))
        value = value * factor();
      else if (accept("/"))
        value = floorDiv(value, factor());
      else
        return value;
    }
  }

  Dim dim() {
    Dim value = term();
    while (accept("+") || (peek() == '-' && source_[position_ + 1] != '>')) value = value + term();
    return value;
  }

  Shape shape() {
    Shape dims;
    list("[", "]", [&] { dims.push_back(dim()); });
    return dims;
  }

  Element element() {
    const std::optional<DType> dtype = dtypeNamed(word());
    if (!dtype) expected("an element type");
    if (!accept("(")) return *dtype;
    Quantization parameters{.scales = peek() == '[' ? reals() : std::vector{real()}};
    expect(",");
    parameters.zeroPoints = fixedSizes(peek() == '[' ? shape() : Shape{dim()});
    if (accept(",")) parameters.axis = dim().value();
    expect(")");
    return {*dtype, std::move(parameters)};
  }

  Type type() {
    const Element stored = element();
    return accept("[*]") ? Type::unranked(stored) : Type(stored, shape());
  }

  Tensor tensor() {
    const Type declared = type();
    const Ints sizes = fixedSizes(declared.shape());
    if (!accept("random")) return Tensor::ofReals(declared.element, sizes, reals("{", "}"));
    return noise(declared.element, sizes, isUnsigned(declared.dtype()) ? 0 : -1, 1, position_);
  }

  void read(const Field& field) {
    switch (field.kind) {
      case Field::Kind::Int: field.as<int64_t>() = dim().value(); return;
      case Field::Kind::Real: field.as<double>() = real(); return;
      case Field::Kind::Bool: field.as<bool>() = word() == "true"; return;
      case Field::Kind::Text: field.as<std::string>() = word(); return;
      case Field::Kind::Ints: field.as<Ints>() = fixedSizes(shape()); return;
      case Field::Kind::Reals: field.as<std::vector<double>>() = reals(); return;
      case Field::Kind::Dim: field.as<Dim>() = dim(); return;
      case Field::Kind::Shape: field.as<Shape>() = shape(); return;
      case Field::Kind::Element: field.as<Element>() = element(); return;
      case Field::Kind::Enum: break;
    }
    const auto choice = std::ranges::find(field.choices, word());
    if (choice == field.choices.end()) expected(enumerate({field.choices.begin(), field.choices.end()}));
    field.as<unsigned char>() = static_cast<unsigned char>(choice - field.choices.begin());
  }

  // An attribute is `name=`, with no space between; a statement has one there.
  Op withAttributes(Op op) {
    while (std::isalpha(peek())) {
      const size_t start = position_;
      const std::string name = word();
      if (source_[position_] != '=') {
        position_ = start;
        break;
      }
      const size_t valueStart = ++position_;
      op = op.edited([&](const Field& field) {
        if (field.name == name) read(field);
      });
      if (position_ == valueStart) expected(text("an attribute of ", op.label(), ", not ", name, ","));
    }
    return op;
  }

  Value* value(const Names& names) {
    const auto found = names.find(word());
    if (found == names.end()) expected("a defined value");
    return found->second;
  }

  // A subgraph that Builder may ask for several times, or never.
  Builder::Body deferredBlock(const Names& names) {
    std::vector<std::string> parameters;
    if (peek() == '(') list("(", ")", [&] { parameters.push_back(word()); });
    const size_t start = position_;
    expect("{");
    for (int depth = 1; depth > 0; ++position_) depth += (source_.at(position_) == '{') - (source_[position_] == '}');
    return [=, this](Builder& b, const Values& arguments) {
      Names inner = names;
      for (size_t i = 0; i < parameters.size(); ++i) inner[parameters[i]] = arguments.at(i);
      const size_t resume = std::exchange(position_, start);
      const Values results = block(b, std::move(inner));
      position_ = resume;
      return results;
    };
  }

  Values definition(Builder& b, const Names& names) {
    const size_t start = position_;
    const std::string label = word();
    if (dtypeNamed(label)) {
      position_ = start;
      return {b.constant(tensor())};
    }
    Values inputs;
    list("(", ")", [&] { inputs.push_back(value(names)); });
    if (label == "If" || label == "While") {
      const Builder::Body first = deferredBlock(names);
      const Builder::Body second = deferredBlock(names);
      if (label == "While")
        return b.loop(inputs, [&](Builder& inner, const Values& now) { return first(inner, now).at(0); }, second);
      return b.conditional(
          inputs.at(0), [&](Builder& inner) { return first(inner, {}); },
          [&](Builder& inner) { return second(inner, {}); });
    }
    const Op* standard = opLabelled(label);
    if (!standard) expected(text("an op, not ", label, ","));
    const Op op = withAttributes(*standard);
    if (accept("->")) separated([&] { b.quantizedResults.push_back(element()); });
    return b.addAll(op, inputs);
  }

  Values block(Builder& b, Names names) {
    expect("{");
    while (!accept("return ")) {
      std::vector<std::string> defined;
      b.quantizedResults.clear();
      separated([&] {
        defined.push_back(word());
        if (accept(":")) b.quantizedResults.push_back(type().element);  // as printed; inference decides the rest
      });
      expect("=");
      b.origin = {statements_++};
      const Values results = definition(b, names);
      for (size_t i = 0; i < defined.size(); ++i) names[defined[i]] = results.at(i);
    }
    Values results;
    separated([&] { results.push_back(value(names)); });
    expect("}");
    return results;
  }

  std::string source_;
  size_t position_ = 0;
  uint32_t statements_ = 0;
  std::map<std::string, Dim> symbols_;
};

}  // namespace

std::unique_ptr<Graph> parseGraph(std::string_view source) { return Parser(source).graph(); }

}  // namespace ferry
