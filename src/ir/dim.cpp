// How a Dim is stored, ordered, bounded and printed. Its algebra is in dim_algebra.cpp.
#include "ir/dim.h"

#include <algorithm>
#include <array>
#include <limits>

#include "base/error.h"
#include "ir/dim_internal.h"

namespace ferry {

struct Dim::Expression {
  Form form = Form::Symbol;
  Shape operands;
  std::string name;
  uint64_t age = 0;
  int64_t low = 0;
  int64_t high = std::numeric_limits<int32_t>::max();
  int complexity = 1;
};

namespace {

using Form = Dim::Form;

struct Bounds {
  int64_t low;
  int64_t high;
};

// Only the order of ages is ever used, so what earlier conversions drew does not reach any output.
uint64_t nextAge() {
  static uint64_t age = 0;
  return ++age;
}

// The extremes of a function that is monotonic in each argument.
Bounds atCorners(int64_t (*function)(int64_t, int64_t), Bounds a, Bounds b) {
  const auto [low, high] =
      std::minmax({function(a.low, b.low), function(a.low, b.high), function(a.high, b.low), function(a.high, b.high)});
  return {low, high};
}

Bounds combine(Form form, Bounds a, Bounds b) {
  switch (form) {
    case Form::Sum: return {saturatingAdd(a.low, b.low), saturatingAdd(a.high, b.high)};
    case Form::Product: return atCorners(saturatingMultiply, a, b);
    case Form::FloorDiv:
      if (b.low >= 0) return atCorners(floorDivide, a, {std::max<int64_t>(b.low, 1), std::max<int64_t>(b.high, 1)});
      return {std::numeric_limits<int64_t>::min(), std::numeric_limits<int64_t>::max()};
    case Form::Min: return {std::min(a.low, b.low), std::min(a.high, b.high)};
    case Form::Max: return {std::max(a.low, b.low), std::max(a.high, b.high)};
    case Form::Broadcast: return {std::min(a.low, b.low), std::max(a.high, b.high)};
    default: return {0, 1};
  }
}

void appendJoined(std::string& out, const Shape& operands, std::string_view separator) {
  for (const Dim& operand : operands) {
    if (&operand != operands.data()) out += separator;
    appendText(out, operand);
  }
}

}  // namespace

Dim unsimplified(Form form, Shape operands) {
  Dim::Expression expression{.form = form};
  Bounds bounds{operands[0].lowerBound(), operands[0].upperBound()};
  for (const Dim& operand : operands) {
    if (&operand != operands.data()) bounds = combine(form, bounds, {operand.lowerBound(), operand.upperBound()});
    expression.complexity += operand.complexity();
  }
  if (expression.complexity > maximumComplexity) unsupported("its sizes follow a formula that is too long to track");
  if (bounds.low == bounds.high) return bounds.low;
  expression.low = bounds.low;
  expression.high = bounds.high;
  const auto hasSameName = [&](const Dim& operand) { return operand.name() == operands[0].name(); };
  if (form == Form::Broadcast && std::ranges::all_of(operands, hasSameName)) expression.name = operands[0].name();
  expression.operands = std::move(operands);
  Dim dim;
  dim.expression_ = std::make_shared<const Dim::Expression>(std::move(expression));
  return dim;
}

Dim Dim::symbol(std::string name) {
  Dim dim;
  dim.expression_ = std::make_shared<const Expression>(Expression{.name = std::move(name), .age = nextAge()});
  return dim;
}

Dim Dim::integer() {
  Dim dim;
  dim.expression_ =
      std::make_shared<const Expression>(Expression{.age = nextAge(), .low = std::numeric_limits<int32_t>::min()});
  return dim;
}

int64_t Dim::value() const {
  if (isStatic()) return value_;
  Shape symbols;
  collectSymbols(symbols);
  WayOut dims = option("dims");
  for (const Dim& symbol : symbols)
    if (!symbol.name().empty() && !std::ranges::contains(dims.values, symbol.name()))
      dims.values.push_back(symbol.name());
  if (dims.values.empty())
    unsupported("it needs a fixed size, and this one is known only at run time; ", option("inputShapes"),
                " may fix it");
  unsupported("it needs a fixed size, not ", *this, "; give ", dims, " or ", option("inputShapes"));
}

Form Dim::form() const { return isStatic() ? Form::Static : expression_->form; }
int64_t Dim::lowerBound() const { return isStatic() ? value_ : expression_->low; }
int64_t Dim::upperBound() const { return isStatic() ? value_ : expression_->high; }
int Dim::complexity() const { return isStatic() ? 1 : expression_->complexity; }

const Shape& Dim::operands() const {
  static const Shape none;
  return isStatic() ? none : expression_->operands;
}

const std::string& Dim::name() const {
  static const std::string none;
  return isStatic() ? none : expression_->name;
}

void Dim::collectSymbols(Shape& found) const {
  if (isSymbol() && std::ranges::find(found, *this) == found.end()) found.push_back(*this);
  for (const Dim& operand : operands()) operand.collectSymbols(found);
}

Dim Dim::substituted(const std::function<Dim(const Dim&)>& valueOf) const {
  if (isStatic()) return *this;
  if (isSymbol()) return valueOf(*this);
  Shape parts;
  for (const Dim& operand : operands()) parts.push_back(operand.substituted(valueOf));
  return make(form(), parts);
}

std::strong_ordering Dim::order(const Dim& a, const Dim& b) {
  if (a.expression_ == b.expression_) return a.value_ <=> b.value_;
  if (a.form() != b.form()) return a.form() <=> b.form();
  if (a.isSymbol()) return a.expression_->age <=> b.expression_->age;
  return std::lexicographical_compare_three_way(a.operands().begin(), a.operands().end(), b.operands().begin(),
                                                b.operands().end(), order);
}

void appendText(std::string& out, const Dim& dim) {
  static constexpr std::array functions{"floorDiv(", "min(", "max(", "broadcast(", "less("};
  if (!dim.name().empty()) return appendText(out, dim.name());
  switch (dim.form()) {
    case Form::Static: return appendText(out, dim.value());
    case Form::Symbol: return appendText(out, "?");
    case Form::Sum: return appendJoined(out, dim.operands(), "+");
    case Form::Product: return appendJoined(out, dim.operands(), "*");
    default:
      out += functions.at(static_cast<size_t>(dim.form()) - static_cast<size_t>(Form::FloorDiv));
      appendJoined(out, dim.operands(), ",");
      out += ')';
  }
}

}  // namespace ferry
