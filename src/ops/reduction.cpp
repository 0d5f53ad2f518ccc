#include "ops/reduction.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "ops/checks/operands.h"
#include "ops/formulas/expr.h"
#include "ops/indexing.h"
#include "ops/kernels/elementwise_kernel.h"

namespace ferry {
namespace {

struct Reduction {
  const char* label;
  Binary::Kind step;
  double neutral;
};

constexpr std::array reductions{
    Reduction{"ReduceSum", Binary::Add, 0},
    Reduction{"ReduceMean", Binary::Add, 0},
    Reduction{"ReduceProd", Binary::Mul, 1},
    Reduction{"ReduceMin", Binary::Min, Clamp::unbounded},
    Reduction{"ReduceMax", Binary::Max, -Clamp::unbounded},
    Reduction{"ReduceAll", Binary::And, 1},
    Reduction{"ReduceAny", Binary::Or, 0},
};

Ints endingIn(const Ints& axes, int64_t rank) {
  Ints order = sequence(0, rank);
  std::ranges::stable_partition(order, [&](int64_t axis) { return !contains(axes, axis); });
  return order;
}

Tensor transposed(const Tensor& x, const Ints& permutation) {
  return viewed(x, permuted(x.shape(), permutation), Transpose{permutation}.view(x.shape()));
}

// A copy in which the elements along `axes` lie next to each other.
Tensor asRows(const Tensor& x, const Ints& axes, DType wide) {
  return transposed(x, endingIn(axes, x.rank())).converted(wide);
}

// Undoes asRows for one axis.
void storeRows(const Tensor& rows, int64_t axis, Tensor& result) {
  const Ints order = endingIn({axis}, result.rank());
  result = transposed(rows.converted(result.dtype()).reshaped(permuted(result.shape(), order)), inverse(order));
}

// For each row along the axis, the indices of its `count` first elements in order. NaN counts as the largest number.
Ints ranking(const Tensor& x, int64_t axis, int64_t count, bool largest) {
  Ints ranked;
  withWideType(x.dtype(), [&]<class Wide>(Wide, DType wide) {
    const Tensor rows = asRows(x, {axis}, wide);
    const int64_t length = x.shape()[axis];
    for (int64_t start = 0; start < x.count(); start += length) {
      const Wide* row = rows.as<Wide>().data() + start;
      const auto isBelow = [&](int64_t a, int64_t b) { return !std::isnan(row[a]) && !(row[a] >= row[b]); };
      const auto comesFirst = [&](int64_t a, int64_t b) {
        return isBelow(a, b) == isBelow(b, a) ? a < b : isBelow(b, a) == largest;
      };
      Ints order = sequence(0, length);
      std::ranges::partial_sort(order, order.begin() + count, comesFirst);
      ranked.insert(ranked.end(), order.begin(), order.begin() + count);
    }
  });
  return ranked;
}

// Combines the two halves of the axis until one element is left.
Expr folded(const Expr& x, Binary::Kind step, int64_t axis) {
  const int64_t size = x->dim(axis).value();
  if (size == 1) return x;
  const int64_t half = size / 2;
  const Expr paired = x.narrow(axis, 0, half).binary(step, x.narrow(axis, half, half));
  return folded(concat(x.builder(), {paired, x.narrow(axis, 2 * half, size % 2)}, axis), step, axis);
}

}  // namespace

Reduce::Kind Reduce::repeating(Binary::Kind step) {
  return static_cast<Kind>(std::ranges::find(reductions, step, &Reduction::step) - reductions.begin());
}

double Reduce::neutral() const { return reductions.at(kind).neutral; }

std::string_view Reduce::label() const { return reductions.at(kind).label; }

void Reduce::fields(Fields& field) {
  field("axes", axes, Role::Axis);
  field("keepsAxes", keepsAxes);
}

Type Reduce::infer(Operands operands) const {
  requireCount(operands, 1);
  const Type& x = operands[0];
  if (kind == All || kind == Any)
    requireBools(x);
  else
    requireNumbers(x);
  if (resolveAxes(axes, x.rank()) != axes) invalid("the axes ", axes, " are not in order");
  Shape shape;
  for (int64_t axis = 0; axis < x.rank(); ++axis)
    if (!contains(axes, axis))
      shape.push_back(x.dim(axis));
    else if (keepsAxes)
      shape.emplace_back(1);
  return x.withShape(shape);
}

void Reduce::evaluate(Tensors inputs, Results results) const {
  const Tensor& x = inputs[0];
  const Reduction& reduction = reductions.at(kind);
  const int64_t length = product(permuted(x.shape(), axes));
  withWideType(x.dtype(), [&]<class Wide>(Wide, DType wide) {
    const Tensor rows = asRows(x, axes, wide);
    const Tensor totals = Tensor::ofReals(x.dtype(), results[0].shape(), {neutral()}).converted(wide);
    const Wide* next = rows.as<Wide>().data();
    for (Wide& total : totals.as<Wide>()) {
      total = combineAll(reduction.step, total, std::span(next, static_cast<size_t>(length)));
      next += length;
      if (kind == Mean) total = combineElements(Binary::Div, total, static_cast<Wide>(length));
    }
    results[0] = totals.converted(x.dtype());
  });
}

std::optional<Shape> Reduce::evaluateSizes(SizeTensors inputs) const {
  const SizeTensor& x = inputs[0];
  if (kind == Mean || x.elements.empty() || product(permuted(x.shape, axes)) != std::ssize(x.elements))
    return std::nullopt;
  std::array pair{SizeTensor{x.dtype, {}, {x.elements[0]}}, SizeTensor{x.dtype}};
  for (const Dim& element : std::span(x.elements).subspan(1)) {
    pair[1].elements = {element};
    pair[0].elements = Binary{reductions.at(kind).step}.evaluateSizes(pair).value();
  }
  return pair[0].elements;
}

Value* Reduce::decompose(Builder& b, const Values& inputs) const {
  Expr x(b, inputs[0]);
  const Dim length = elementCount(permuted(x->shape(), axes));
  const Shape shape = infer(typesOf(inputs)).shape();
  if (length == 1) return x.reshape(shape);
  if (kind == Mean) {
    const DType wide = isInteger(x->dtype()) && byteSize(x->dtype()) < 4 ? DType::Int32 : x->dtype();
    return (x.cast(wide).reduce(Sum, axes, keepsAxes) / sizeScalar(b, length, wide)).cast(x->dtype());
  }
  if (length == 0) return filled(b, shape, neutral(), x->element());
  if (kind == All || kind == Any)
    return x.cast(DType::Float32).reduce(kind == All ? Min : Max, axes, keepsAxes).binary(Binary::Greater, 0.0);
  for (const int64_t axis : axes) x = folded(x, reductions.at(kind).step, axis);
  return x.reshape(shape);
}

void ArgReduce::fields(Fields& field) {
  field("axis", axis, Role::Axis);
  field("index", index);
}

Type ArgReduce::infer(Operands operands) const {
  requireCount(operands, 1);
  const Type& x = operands[0];
  if (x.dtype() != DType::Bool) requireNumbers(x);
  requireIndices(index);
  requireAxis(axis, x.rank());
  if (x.dim(axis) == 0) invalid("axis ", axis, " has no element to choose");
  return {index, joined(part(x.shape(), 0, axis), part(x.shape(), axis + 1, x.rank()))};
}

void ArgReduce::evaluate(Tensors inputs, Results results) const {
  results[0] = Tensor::ofInts(index, results[0].shape(), ranking(inputs[0], axis, 1, kind == Max));
}

void TopK::fields(Fields& field) {
  field("axis", axis, Role::Axis);
  field("count", count);
  field("largest", largest);
}

Types TopK::infer(Operands operands) const {
  requireCount(operands, 1);
  const Type& x = operands[0];
  requireNumbers(x);
  requireAxis(axis, x.rank());
  if (less(x.dim(axis), count) == 1) invalid("it takes ", count, " of only ", x.dim(axis), " elements");
  Shape shape = x.shape();
  shape[axis] = count;
  return {x.withShape(shape), Type(DType::Int32, shape)};
}

void TopK::evaluate(Tensors inputs, Results results) const {
  const Tensor& x = inputs[0];
  if (results[0].count() == 0) return;
  const int64_t rowCount = x.count() / x.shape()[axis];
  const Tensor indices =
      Tensor::ofInts(DType::Int32, {rowCount, count.value()}, ranking(x, axis, count.value(), largest));
  const Tensor rows = asRows(x, {axis}, x.dtype()).reshaped({rowCount, x.shape()[axis]});
  Tensor values(x.dtype(), indices.shape());
  Gather{.axis = 1, .batchAxes = 1}.evaluate(std::array{rows, indices}, {&values, 1});
  storeRows(values, axis, results[0]);
  storeRows(indices, axis, results[1]);
}

void CumSum::fields(Fields& field) {
  field("axis", axis, Role::Axis);
  field("exclusive", exclusive);
  field("reverse", reverse);
}

Type CumSum::infer(Operands operands) const {
  requireCount(operands, 1);
  requireNumbers(operands[0]);
  requireAxis(axis, operands[0].rank());
  return operands[0];
}

void CumSum::evaluate(Tensors inputs, Results results) const {
  const int64_t length = inputs[0].shape()[axis];
  withWideType(inputs[0].dtype(), [&]<class Wide>(Wide, DType wide) {
    const Tensor rows = asRows(inputs[0], {axis}, wide);
    const Tensor sums(wide, rows.shape());
    for (int64_t start = 0; start < rows.count(); start += length) {
      Wide sum = 0;
      for (int64_t i = 0; i < length; ++i) {
        const int64_t at = start + (reverse ? length - 1 - i : i);
        const Wide before = std::exchange(sum, combineElements(Binary::Add, sum, rows.as<Wide>()[at]));
        sums.as<Wide>()[at] = exclusive ? before : sum;
      }
    }
    storeRows(sums, axis, results[0]);
  });
}

std::vector<Op> reductionOps() {
  std::vector<Op> ops{ArgReduce{ArgReduce::Max}, ArgReduce{ArgReduce::Min}, TopK(), CumSum()};
  for (size_t kind = 0; kind < reductions.size(); ++kind) ops.emplace_back(Reduce{static_cast<Reduce::Kind>(kind)});
  return ops;
}

}  // namespace ferry
