// Arithmetic that keeps Dims in their normal form.
#include <algorithm>
#include <iterator>
#include <numeric>
#include <optional>

#include "base/error.h"
#include "ir/dim_internal.h"

namespace ferry {
namespace {

using Form = Dim::Form;

struct Term {
  int64_t coefficient;
  Shape factors;  // sorted; none is a sum, a product or static
};
using Polynomial = std::vector<Term>;

// Products of sums grow exponentially when they are multiplied out, so longer ones stay products.
constexpr int64_t mostExpanded = 400;

// A sum as one factor.
Dim bracketed(const Dim& dim) { return dim.form() == Form::Sum ? unsimplified(Form::FloorDiv, {dim, 1}) : dim; }

// Highest degree first, which long division relies on.
bool comesBefore(const Term& a, const Term& b) {
  if (a.factors.size() != b.factors.size()) return a.factors.size() > b.factors.size();
  return std::ranges::lexicographical_compare(a.factors, b.factors, Dim::Before());
}

Term termOf(const Dim& dim) {
  if (dim.isStatic()) return {dim.value(), {}};
  if (dim.form() != Form::Product) return {1, {dim}};
  const Shape& factors = dim.operands();
  if (!factors[0].isStatic()) return {1, factors};
  return {factors[0].value(), Shape(factors.begin() + 1, factors.end())};
}

Polynomial termsOf(const Dim& dim) {
  if (dim.form() != Form::Sum) return {termOf(dim)};
  Polynomial terms;
  for (const Dim& operand : dim.operands()) terms.push_back(termOf(operand));
  return terms;
}

Dim dimOf(Term term) {
  if (term.coefficient != 1 || term.factors.empty()) term.factors.insert(term.factors.begin(), term.coefficient);
  return term.factors.size() == 1 ? term.factors[0] : unsimplified(Form::Product, std::move(term.factors));
}

Dim sumOf(Polynomial terms) {
  std::ranges::sort(terms, comesBefore);
  Shape operands;
  for (size_t i = 0; i < terms.size(); ++i) {
    if (i + 1 < terms.size() && terms[i].factors == terms[i + 1].factors)
      terms[i + 1].coefficient = saturatingAdd(terms[i].coefficient, terms[i + 1].coefficient);
    else if (terms[i].coefficient != 0)
      operands.push_back(dimOf(std::move(terms[i])));
  }
  if (operands.empty()) return 0;
  return operands.size() == 1 ? operands[0] : unsimplified(Form::Sum, std::move(operands));
}

Term multiply(const Term& a, const Term& b) {
  Term term{saturatingMultiply(a.coefficient, b.coefficient), {}};
  std::ranges::merge(a.factors, b.factors, std::back_inserter(term.factors), Dim::Before());
  const auto sameCondition = [](const Dim& x, const Dim& y) { return x.form() == Form::Less && x == y; };
  term.factors.erase(std::unique(term.factors.begin(), term.factors.end(), sameCondition), term.factors.end());
  return term;
}

std::optional<Dim> divideExactly(Dim rest, const Dim& divisor) {
  constexpr int mostSteps = 64;
  const Term lead = termsOf(divisor)[0];
  Dim quotient = 0;
  for (int step = 0; step < mostSteps; ++step) {
    if (rest == 0) return quotient;
    const Term top = termsOf(rest)[0];
    if (top.coefficient == saturated(true) || top.coefficient % lead.coefficient != 0) break;
    if (!std::ranges::includes(top.factors, lead.factors, Dim::Before())) break;
    Term part{top.coefficient / lead.coefficient, {}};
    std::ranges::set_difference(top.factors, lead.factors, std::back_inserter(part.factors), Dim::Before());
    quotient = quotient + dimOf(part);
    rest = rest - dimOf(part) * divisor;
  }
  return std::nullopt;
}

// Takes whole multiples of the divisor out of the floor, so that (h + 2) / 2 and h / 2 + 1 are one Dim.
Dim divideByPositive(const Dim& dividend, int64_t divisor) {
  Polynomial whole;
  Polynomial rest;
  int64_t common = divisor;
  int64_t offset = 0;
  for (Term& term : termsOf(dividend)) {
    if (term.factors.empty()) {
      whole.push_back({floorDivide(term.coefficient, divisor), {}});
      offset = (term.coefficient % divisor) + (term.coefficient % divisor < 0 ? divisor : 0);
    } else if (term.coefficient % divisor == 0) {
      whole.push_back({term.coefficient / divisor, std::move(term.factors)});
    } else {
      common = std::gcd(common, term.coefficient % divisor);
      rest.push_back(std::move(term));
    }
  }
  if (rest.empty()) return sumOf(std::move(whole));
  for (Term& term : rest) term.coefficient /= common;
  const Dim variable = sumOf(std::move(rest));
  offset /= common;
  divisor /= common;
  if (variable.form() == Form::FloorDiv && variable.operands()[1].isStatic()) {
    const Dim& inner = variable.operands()[1];
    return sumOf(std::move(whole)) + floorDiv(variable.operands()[0] + offset * inner, inner * divisor);
  }
  return sumOf(std::move(whole)) + unsimplified(Form::FloorDiv, {variable + offset, divisor});
}

// Min, Max and Broadcast are sets: nested ones flatten, and an operand that another makes redundant is dropped.
Dim mergeSets(Form form, const Dim& a, const Dim& b, bool (*makesRedundant)(const Dim& kept, const Dim& dropped)) {
  Shape members = a.form() == form ? a.operands() : Shape{a};
  for (const Dim& added : b.form() == form ? b.operands() : Shape{b}) {
    if (std::ranges::any_of(members, [&](const Dim& member) { return makesRedundant(member, added); })) continue;
    std::erase_if(members, [&](const Dim& member) { return makesRedundant(added, member); });
    members.push_back(added);
  }
  std::ranges::sort(members, Dim::Before());
  return members.size() == 1 ? members[0] : unsimplified(form, std::move(members));
}

}  // namespace

Dim operator+(const Dim& a, const Dim& b) {
  if (a.isStatic() && b.isStatic()) return saturatingAdd(a.value(), b.value());
  Polynomial terms = termsOf(a);
  for (Term& term : termsOf(b)) terms.push_back(std::move(term));
  return sumOf(std::move(terms));
}

Dim operator*(const Dim& a, const Dim& b) {
  if (a.isStatic() && b.isStatic()) return saturatingMultiply(a.value(), b.value());
  const Polynomial left = termsOf(a);
  const Polynomial right = termsOf(b);
  const int64_t expanded = (std::ssize(left) * b.complexity()) + (std::ssize(right) * a.complexity());
  if (expanded > mostExpanded && !a.isStatic() && !b.isStatic() && left.size() + right.size() > 2)
    return bracketed(a) * bracketed(b);
  Polynomial terms;
  for (const Term& x : left)
    for (const Term& y : right) terms.push_back(multiply(x, y));
  return sumOf(std::move(terms));
}

Dim operator-(const Dim& a) { return a * -1; }
Dim operator-(const Dim& a, const Dim& b) { return a + -b; }

Dim floorDiv(const Dim& a, const Dim& b) {
  if (b == 0) invalid("a size is divided by zero");
  if (b.upperBound() < 0) return floorDiv(-a, -b);
  if (b.isStatic()) return a.isStatic() ? floorDivide(a.value(), b.value()) : divideByPositive(a, b.value());
  if (auto quotient = divideExactly(a, b)) return *quotient;
  return unsimplified(Form::FloorDiv, {a, b});
}

Dim ceilDiv(const Dim& a, const Dim& b) { return b.lowerBound() >= 0 ? floorDiv(a + b - 1, b) : -floorDiv(-a, b); }
Dim floorMod(const Dim& a, const Dim& b) { return a - floorDiv(a, b) * b; }

Dim min(const Dim& a, const Dim& b) { return mergeSets(Form::Min, a, b, provablyAtMost); }

Dim max(const Dim& a, const Dim& b) {
  return mergeSets(Form::Max, a, b, [](const Dim& kept, const Dim& dropped) { return provablyAtMost(dropped, kept); });
}

Dim clamp(const Dim& value, const Dim& low, const Dim& high) { return min(max(value, low), high); }

Dim broadcast(const Dim& a, const Dim& b) {
  if (a == b || b == 1) return a;
  if (a == 1) return b;
  if (a.isStatic() && b.isStatic()) invalid("the sizes ", a, " and ", b, " do not broadcast");
  if (a.isStatic() || b.isStatic()) return a.isStatic() ? a : b;
  return mergeSets(Form::Broadcast, a, b, [](const Dim& kept, const Dim& dropped) { return kept == dropped; });
}

Dim less(const Dim& a, const Dim& b) {
  if (provablyAtMost(b, a)) return 0;
  if (provablyAtMost(a + 1, b)) return 1;
  return unsimplified(Form::Less, {a, b});
}

Dim equal(const Dim& a, const Dim& b) { return 1 - less(a, b) - less(b, a); }

Dim choose(const Dim& condition, const Dim& ifTrue, const Dim& ifFalse) {
  if (condition.isStatic()) return condition == 0 ? ifFalse : ifTrue;
  return condition * ifTrue + (1 - condition) * ifFalse;
}

bool provablyAtMost(const Dim& a, const Dim& b) {
  if (a.upperBound() <= b.lowerBound() || a == b) return true;
  if (a.isStatic() && b.isStatic()) return false;
  const auto isBelowB = [&](const Dim& part) { return provablyAtMost(part, b); };
  const auto isAboveA = [&](const Dim& part) { return provablyAtMost(a, part); };
  if (a.form() == Form::Min && std::ranges::any_of(a.operands(), isBelowB)) return true;
  if (a.form() == Form::Max && std::ranges::all_of(a.operands(), isBelowB)) return true;
  if (b.form() == Form::Max && std::ranges::any_of(b.operands(), isAboveA)) return true;
  if (b.form() == Form::Min && std::ranges::all_of(b.operands(), isAboveA)) return true;
  if (a.form() == Form::FloorDiv && a.operands()[1].lowerBound() > 0 && a.operands()[0].lowerBound() >= 0 &&
      provablyAtMost(a.operands()[0], b * a.operands()[1] + a.operands()[1] - 1))
    return true;
  return (b - a).lowerBound() >= 0;
}

bool provablyDifferent(const Dim& a, const Dim& b) {
  return a != b && (provablyAtMost(a + 1, b) || provablyAtMost(b + 1, a));
}

Dim Dim::make(Form form, const Shape& operands) {
  Dim (*combine)(const Dim&, const Dim&) = nullptr;
  switch (form) {
    case Form::Sum: combine = operator+; break;
    case Form::Product: combine = operator*; break;
    case Form::FloorDiv: combine = floorDiv; break;
    case Form::Min: combine = min; break;
    case Form::Max: combine = max; break;
    case Form::Broadcast: combine = broadcast; break;
    case Form::Less: combine = less; break;
    case Form::Static:
    case Form::Symbol: return operands.at(0);
  }
  return std::accumulate(operands.begin() + 1, operands.end(), operands.at(0), combine);
}

}  // namespace ferry
