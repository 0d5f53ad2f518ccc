// int64 arithmetic on pairs of int32, for runtimes that lack a 64-bit kernel. It wraps as int64 does.
#pragma once

#include "ops/formulas/expr.h"

namespace ferry {

// The number high * 2^32 + low, where `low` is read as unsigned.
struct Halves {
  Expr low;
  Value* high = nullptr;  // null for a number that fits in int32: then it is all sign bits

  Expr highOrSign() const;
};

// Of any int64, with that type's Sub, Mul and Casts.
Halves splitInHalves(const Expr& x);
// Of a number whose float32 estimate is off by less than 2^30.
Halves halvesFrom(const Expr& low, const Expr& estimate);
// Of an int64 that float32 holds exactly.
Halves halvesOfFloat(const Expr& low, const Expr& whole);
// The low half of a float32 that is a whole number, with no int64 op.
Expr lowHalfOfFloat(const Expr& whole);
// As an int64, with that type's Add, Mul and Casts.
Expr joined(const Halves& x);

Expr asFloat32(const Halves& x);

// These take the number's low half and an estimate that is off by less than 2^30, or by a few roundings of its own
// size. The nearest int32:
Expr saturatedFrom(const Expr& low, const Expr& estimate);
// A float32 that is off by only a few roundings, even if the number is small:
Expr sharpenedFrom(const Expr& low, const Expr& estimate);

// Turns the order of uint32 into that of int32, and back.
Expr withSignFlipped(const Expr& bits);

// The results of a node, given the halves of each operand that holds data. A condition comes as the `low` of its
// result. Empty if there is no formula for the op.
std::vector<Halves> computeInHalves(Builder& b, const Node& node, const std::function<Halves(Value*)>& halvesOf);

}  // namespace ferry
