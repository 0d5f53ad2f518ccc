// A size that may depend on the model's dynamic axes.
//
// A Dim is an integer or an expression in one normal form: a sorted sum of products over symbols, floor divisions,
// minima, maxima, broadcasts and comparisons. So `==` means "provably equal", and `!=` only "not provably equal".
// Arithmetic saturates at the ends of int64, where formats put their "to the end" markers.
#pragma once

#include <compare>
#include <functional>
#include <memory>
#include <string>

#include "base/ints.h"

namespace ferry {

class Dim;
using Shape = std::vector<Dim>;

class Dim {
 public:
  // Sum and Product have two or more operands; Min, Max and Broadcast too; FloorDiv and Less (0 or 1) have two.
  enum class Form : uint8_t { Static, Symbol, Sum, Product, FloorDiv, Min, Max, Broadcast, Less };

  Dim(int64_t value = 0) : value_(value) {}

  // A new unknown size, from 0 to the largest int32. The name is a label: two symbols are never equal.
  static Dim symbol(std::string name = {});
  // A new unknown int32 of either sign.
  static Dim integer();
  // Any form from its operands, simplified.
  static Dim make(Form form, const Shape& operands);

  bool isStatic() const { return expression_ == nullptr; }
  bool isSymbol() const { return form() == Form::Symbol; }
  // For a dynamic Dim, the refusal that names its axes and the option that fixes them.
  int64_t value() const;
  int64_t valueOr(int64_t fallback) const { return isStatic() ? value_ : fallback; }

  Form form() const;
  const Shape& operands() const;
  const std::string& name() const;  // of a symbol, or of the broadcast of symbols that share it; otherwise empty
  int64_t lowerBound() const;
  int64_t upperBound() const;
  int complexity() const;  // the number of terms when written out

  // Adds the symbols that `found` does not hold yet.
  void collectSymbols(Shape& found) const;
  Dim substituted(const std::function<Dim(const Dim& symbol)>& valueOf) const;

  bool operator==(const Dim& other) const { return order(*this, other) == 0; }
  // A total order of expressions, not of their values. Symbols sort by age.
  static std::strong_ordering order(const Dim& a, const Dim& b);
  struct Before {
    bool operator()(const Dim& a, const Dim& b) const { return order(a, b) < 0; }
  };

 private:
  struct Expression;
  friend Dim unsimplified(Form form, Shape operands);

  int64_t value_;
  std::shared_ptr<const Expression> expression_;
};

Dim operator+(const Dim& a, const Dim& b);
Dim operator-(const Dim& a, const Dim& b);
Dim operator-(const Dim& a);
Dim operator*(const Dim& a, const Dim& b);
Dim floorDiv(const Dim& a, const Dim& b);
Dim ceilDiv(const Dim& a, const Dim& b);
Dim floorMod(const Dim& a, const Dim& b);
Dim min(const Dim& a, const Dim& b);
Dim max(const Dim& a, const Dim& b);
Dim clamp(const Dim& value, const Dim& low, const Dim& high);
// The size that NumPy broadcasting gives. Two different static sizes above 1 are an error.
Dim broadcast(const Dim& a, const Dim& b);

// Conditions are Dims that are 0 or 1.
Dim less(const Dim& a, const Dim& b);
Dim equal(const Dim& a, const Dim& b);
Dim choose(const Dim& condition, const Dim& ifTrue, const Dim& ifFalse);

bool provablyAtMost(const Dim& a, const Dim& b);
bool provablyDifferent(const Dim& a, const Dim& b);

void appendText(std::string& out, const Dim& dim);

}  // namespace ferry
