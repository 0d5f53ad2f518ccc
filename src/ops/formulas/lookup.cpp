#include "ops/formulas/lookup.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "ops/indexing.h"

namespace ferry {
namespace {

// The positions of the distinct keys in rising order.
template <class Number>
Ints risingOrder(const std::vector<Number>& keys) {
  Ints order = sequence(0, std::ssize(keys));
  std::erase_if(order, [&](int64_t i) { return std::isnan(keys[i]); });
  std::ranges::sort(order, {}, [&](int64_t i) { return std::pair(keys[i], i); });
  order.erase(std::ranges::unique(order, {}, [&](int64_t i) { return keys[i]; }).begin(), order.end());
  return order;
}

// A binary search for all elements at once: where each is among the rising keys, or their count if it is not.
Expr positionsAmong(const Expr& x, const Expr& keys) {
  const int64_t count = keys->dim(0).value();
  Expr position(x.builder(), x.builder().scalar(0, DType::Int32));
  for (int64_t left = count; left > 1; left -= left / 2) {
    const int64_t half = left / 2;
    const Expr isBeyond = keys.apply(Gather(), {position + half}).binary(Binary::LessEqual, x);
    position = position + isBeyond.cast(DType::Int32) * half;
  }
  const Expr isFound = keys.apply(Gather(), {position}).binary(Binary::Equal, x);
  return isFound.select(position, position.like(static_cast<double>(count)));
}

// The same from a table with a cell for every integer in the keys' span, and one beyond either end.
Expr positionsInSpan(const Expr& x, const Ints& keys) {
  const int64_t before = keys.front() - 1;
  Ints cells(keys.back() - before + 2, std::ssize(keys));
  for (int64_t i = 0; i < std::ssize(keys); ++i) cells[keys[i] - before] = i;
  const Expr inSpan = x.clip({static_cast<double>(before), static_cast<double>(keys.back() + 1)}).cast(DType::Int32);
  const Expr table(x.builder(), x.builder().constant(Tensor::ofInts(DType::Int32, {std::ssize(cells)}, cells)));
  return table.apply(Gather(), {inSpan - before});
}

bool liesClose(const Tensor& rising) {
  constexpr int64_t largestKey = 1 << 24;
  constexpr int64_t cellsPerKey = 4;
  constexpr int64_t spareCells = 256;
  if (rising.dtype() != DType::Int32 && rising.dtype() != DType::Int64) return false;
  const Ints keys = rising.ints();
  return keys.front() > -largestKey && keys.back() < largestKey &&
         keys.back() - keys.front() < (cellsPerKey * rising.count()) + spareCells;
}

}  // namespace

Expr lookUp(const Expr& x, const Tensor& keys, const Expr& values, const Expr& fallback) {
  Builder& b = x.builder();
  if (values->shape() != Shape{keys.count()}) invalid("it has ", keys.count(), " keys and the values ", values->type());
  if (keys.dtype() != x->dtype()) invalid("its keys are ", keys.dtype(), ", and its input is ", x->dtype());
  const bool isReal = isFloat(keys.dtype());
  const std::vector<double> reals = isReal ? keys.reals() : std::vector<double>();
  const Ints order = isReal ? risingOrder(reals) : risingOrder(keys.ints());
  const int64_t count = std::ssize(order);

  Expr result = fallback.reshape({}).broadcast(x->shape());
  if (count > 0) {
    const Tensor sorted = isReal ? Tensor::ofReals(keys.element(), {count}, permuted(reals, order))
                                 : Tensor::ofInts(keys.element(), {count}, permuted(keys.ints(), order));
    const Expr rising = values.apply(Gather(), {b.constant(Tensor::ofInts(DType::Int32, {count}, order))});
    const Expr positions =
        liesClose(sorted) ? positionsInSpan(x, sorted.ints()) : positionsAmong(x, {b, b.constant(sorted)});
    result = concat(b, {rising, fallback.reshape({1})}, 0).apply(Gather(), {positions});
  }
  const auto missing = std::ranges::find_if(reals, [](double key) { return std::isnan(key); });
  if (missing == reals.end()) return result;
  return x.unary(Unary::IsNan).select(values.narrow(0, missing - reals.begin(), 1).reshape({}), result);
}

}  // namespace ferry
