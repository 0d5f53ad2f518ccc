#include "formats/ncnn/read/expressions.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <ranges>

#include "base/error.h"
#include "base/words.h"

namespace ferry::ncnn {
namespace {

constexpr size_t longestExpression = 255;

struct Fraction {
  Dim floor() const { return floorDiv(top, bottom); }
  Dim ceil() const { return ceilDiv(top, bottom); }
  // A formula that can be positive is taken for a size, and so not to be negative.
  Dim truncated() const { return top.upperBound() <= 0 ? ceil() : floor(); }

  Dim top;
  Dim bottom = 1;  // positive
};

// Only for a number whose products with sizes float32 does not round.
Fraction exactly(double number) {
  constexpr int64_t finest = 1024;
  for (int64_t bottom = 1; bottom <= finest && std::abs(number) <= INT32_MAX; bottom *= 2)
    if (const double top = number * static_cast<double>(bottom); top == std::floor(top))
      return {static_cast<int64_t>(top), bottom};
  unsupported("we cannot work out sizes with the number ", number);
}

Fraction combined(std::string_view function, const Fraction& a, const Fraction& b) {
  const Dim left = a.top * b.bottom;
  const Dim right = b.top * a.bottom;
  const Dim bottom = a.bottom * b.bottom;
  if (function == "+") return {left + right, bottom};
  if (function == "-") return {left - right, bottom};
  if (function == "*") return {a.top * b.top, bottom};
  if (function == "max") return {max(left, right), bottom};
  if (function == "min") return {min(left, right), bottom};
  if (right == 0) invalid("its expression divides by zero");
  Fraction quotient = right.upperBound() < 0 ? Fraction{-left, -right} : Fraction{left, right};
  if (function == "/") return quotient;
  return {bottom == 1 ? quotient.truncated() : quotient.floor()};
}

Fraction applied(std::string_view function, const Fraction& a) {
  if (function == "neg") return {-a.top, a.bottom};
  if (function == "abs") return {max(a.top, -a.top), a.bottom};
  if (function == "square") return combined("*", a, a);
  if (function == "floor") return {a.floor()};
  if (function == "ceil") return {a.ceil()};
  if (function == "trunc") return {a.truncated()};
  return {combined(a.top.upperBound() <= 0 ? "-" : "+", a, {1, 2}).truncated()};
}

Fraction operandNamed(const Values& blobs, const std::string& word) {
  if (word.size() == 2 && word[0] >= '0' && word[0] <= '9' && std::string_view("whdcn").contains(word[1])) {
    if (word[0] - '0' >= std::ssize(blobs)) invalid("its expression reads ", word, " of an operand that it lacks");
    return {sizeNamed(blobs[word[0] - '0'], word[1])};
  }
  char* stop = nullptr;
  const double number = std::strtod(word.c_str(), &stop);
  if (*stop != '\0') unsupported("we cannot work out sizes with the function ", word);
  return exactly(number);
}

}  // namespace

// Functions come before their operands, so the brackets say nothing.
Shape evaluatedSizes(const Reading& n, std::string_view parameter) {
  std::string expression = n.string(parameter);
  if (expression.size() > longestExpression) invalid("its ", parameter, " is too long");
  std::ranges::replace_if(expression, [](char letter) { return letter == '(' || letter == ')'; }, ',');
  std::vector<Fraction> stack;
  const auto pop = [&] {
    if (stack.empty()) invalid("a function in its ", parameter, " lacks an operand");
    const Fraction top = stack.back();
    stack.pop_back();
    return top;
  };
  for (const std::string& word : splitAt(',', expression) | std::views::reverse) {
    if (word.empty()) continue;
    if (hasWord("+ - * / // max min", word)) {
      const Fraction first = pop();
      stack.push_back(combined(word, first, pop()));
    } else if (hasWord("neg abs square floor ceil trunc round", word)) {
      stack.push_back(applied(word, pop()));
    } else {
      stack.push_back(operandNamed(n.inputs(), word));
    }
  }
  Shape sizes;
  while (!stack.empty()) sizes.push_back(pop().truncated());
  return sizes;
}

Dim scaledSize(const Dim& size, double factor) {
  if (!(factor > 0 && factor < INT16_MAX)) invalid("it has the scale ", factor);
  if (size.isStatic()) return static_cast<int64_t>(static_cast<float>(size.value()) * static_cast<float>(factor));
  return combined("*", {size}, exactly(factor)).floor();
}

}  // namespace ferry::ncnn
