// A value with its builder, so that readers and rules read like formulas:
//
//   const Expr x(b, input);
//   return x * (x / 6 + 0.5).clip({0, 1});
//
// Numbers take the element type of the other operand. A step that would change nothing adds no node.
#pragma once

#include "ir/builder.h"
#include "ops/assembly.h"
#include "ops/binary.h"
#include "ops/reduction.h"
#include "ops/shaping.h"
#include "ops/unary.h"

namespace ferry {

class Expr {
 public:
  // A null value is an input that the model left out, and an error.
  Expr(Builder& builder, Value* value);

  operator Value*() const { return value_; }
  Value* operator->() const { return value_; }
  Builder& builder() const { return *builder_; }

  // The op on this value, followed by `others`.
  Expr apply(const Op& op, const Values& others = {}) const;
  // A scalar of this value's element type.
  Expr like(double number) const;

  Expr unary(Unary::Kind kind) const;
  Expr binary(Binary::Kind kind, Value* other) const;
  Expr binary(Binary::Kind kind, double number) const;
  Expr clip(Clamp range) const;
  // On a condition.
  Expr select(Value* ifTrue, Value* ifFalse) const;
  Expr cast(DType to) const;
  Expr reduce(Reduce::Kind kind, const Ints& axes, bool keepsAxes = true) const;

  // Axes may be negative here, and one size of a new shape may be -1.
  Expr reshape(const Shape& shape) const;
  Expr squeeze(const Ints& axes) const;
  Expr unsqueeze(const Ints& axes) const;  // positions in the result
  Expr transpose(const Ints& permutation) const;
  // To the shape that this value and one of `shape` broadcast to.
  Expr broadcast(const Shape& shape) const;
  Expr slice(const std::vector<SliceBounds>& bounds) const;
  // `size` elements from `begin` on, which the caller knows to lie within the axis.
  Expr narrow(int64_t axis, const Dim& begin, const Dim& size) const;
  Expr reverse(const Ints& axes) const;
  // Negative amounts crop. Without `fill`, Constant mode pads with zero.
  Expr pad(const Shape& before, const Shape& after, Pad::Mode mode = Pad::Mode::Constant, Value* fill = nullptr) const;
  // A vector as a tensor of rank `rank` that runs along `axis`, ready to broadcast.
  Expr alongAxis(int64_t axis, int64_t rank) const;

 private:
  Builder* builder_;
  Value* value_;
};

Expr concat(Builder& b, const Values& parts, int64_t axis);
// Along a new axis.
Expr stack(Builder& b, const Values& parts, int64_t axis);
Expr filled(Builder& b, const Shape& shape, double value, const Element& element = DType::Float32);
Expr iota(Builder& b, const Dim& count, DType dtype = DType::Int32);
// A size as a scalar tensor of any plain type.
Expr sizeScalar(Builder& b, const Dim& size, DType dtype);

Expr operator-(const Expr& x);
Expr operator+(const Expr& x, const Expr& y);
Expr operator-(const Expr& x, const Expr& y);
Expr operator*(const Expr& x, const Expr& y);
Expr operator/(const Expr& x, const Expr& y);

// Templates, or `x + 1` would be as good a match for pointer arithmetic.
template <class T>
concept Number = std::is_arithmetic_v<T>;
Expr operator+(const Expr& x, Number auto y) { return x + x.like(y); }
Expr operator-(const Expr& x, Number auto y) { return x - x.like(y); }
Expr operator*(const Expr& x, Number auto y) { return x * x.like(y); }
Expr operator/(const Expr& x, Number auto y) { return x / x.like(y); }
Expr operator+(Number auto x, const Expr& y) { return y + y.like(x); }
Expr operator-(Number auto x, const Expr& y) { return y.like(x) - y; }
Expr operator*(Number auto x, const Expr& y) { return y * y.like(x); }
Expr operator/(Number auto x, const Expr& y) { return y.like(x) / y; }

}  // namespace ferry
