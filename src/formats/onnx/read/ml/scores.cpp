#include "formats/onnx/read/ml/scores.h"

#include <numbers>

#include "ops/indexing.h"
#include "ops/normalization.h"

namespace ferry::onnx {
namespace {

// With Winitzki's approximation of the inverse error function, as in ONNX Runtime.
Expr probit(const Expr& probability) {
  constexpr double a = 0.147;
  const Expr x = probability * 2 - 1;
  const Expr log = ((1 - x) * (1 + x)).unary(Unary::Log);
  const Expr v = log * 0.5 + 2 / (std::numbers::pi * a);
  const Expr square = ((v * v - log / a).unary(Unary::Sqrt) - v).binary(Binary::Max, 0.0);
  return x.unary(Unary::Sign) * square.unary(Unary::Sqrt) * std::numbers::sqrt2;
}

// Scores of zero stay zero.
Expr softmaxOfNonZero(const Expr& scores) {
  constexpr double nearZero = 1e-7;
  const Expr powers = (scores - scores.reduce(Reduce::Max, {1})).unary(Unary::Exp);
  const Expr kept = scores.unary(Unary::Abs).binary(Binary::Greater, nearZero).select(powers, scores.like(0));
  return kept / kept.reduce(Reduce::Sum, {1});
}

}  // namespace

Expr rowsOf(const Reading& n, DType dtype) {
  const Expr x = n[0].cast(dtype);
  if (x->rank() == 1) return x.unsqueeze({0});
  if (x->rank() != 2) unsupported("it takes rows of features, and its input is ", n[0]->type());
  return x;
}

Expr rowsOf(const Reading& n, int64_t features) {
  const Expr x = rowsOf(n);
  if (provablyDifferent(x->dim(1), features)) invalid("it takes ", features, " features, and its input is ", x->type());
  return x.reshape({x->dim(0), features});
}

Expr realConstant(Builder& b, const Ints& shape, const std::vector<double>& numbers, DType dtype) {
  if (numbers.empty() || product(shape) != std::ssize(numbers))
    invalid("it has ", numbers.size(), " numbers for a table of shape ", shape);
  return {b, b.constant(Tensor::ofReals(dtype, shape, numbers))};
}

Transform transformOf(const Reading& n) {
  return n.choice<Transform>("post_transform", {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"});
}

Expr transformed(const Expr& scores, Transform transform) {
  if (transform == Transform::Probit) return probit(scores);
  if (transform == Transform::None || scores->dim(1) == 1) return scores;
  if (transform == Transform::Logistic) return scores.unary(Unary::Sigmoid);
  return transform == Transform::Softmax ? scores.apply(Softmax{1}) : softmaxOfNonZero(scores);
}

Expr forBothClasses(const Expr& second, Score score, Transform transform) {
  if (transform == Transform::Probit) unsupported("PROBIT leaves the second of its two scores undefined");
  Builder& b = second.builder();
  if (transform == Transform::Logistic) return concat(b, {-second, second}, 1).unary(Unary::Sigmoid);
  return concat(b, {score == Score::Probability ? 1 - second : -second, second}, 1);
}

Labels::Labels(const Reading& n, std::string_view numbers)
    : numbers_(n.ints(numbers)), count_(std::ssize(n.strings("classlabels_strings"))) {
  if (count_ > 0)
    numbers_.clear();
  else
    count_ = std::ssize(numbers_);
  if (count_ == 0) invalid("it has no class labels");
}

Value* Labels::indexAt(const Expr& classes) const {
  if (numbers_.empty()) return nullptr;
  return classes.cast(DType::Int32).reshape({classes->dim(0)}).cast(DType::Int64);
}

Value* Labels::at(const Expr& classes) const {
  if (numbers_.empty() || numbers_ == sequence(0, count_)) return indexAt(classes);
  Builder& b = classes.builder();
  const Expr indices = classes.cast(DType::Int32).reshape({classes->dim(0)});
  return b.add(Gather(), {b.constant(Tensor::ofInts(DType::Int64, {count_}, numbers_)), indices});
}

Value* Labels::ofHighest(const Expr& scores) const {
  if (scores->dim(1) != count_) invalid("it has ", count_, " labels for ", scores->dim(1), " classes");
  return at(scores.apply(ArgReduce{ArgReduce::Max, 1, DType::Int32}));
}

}  // namespace ferry::onnx
