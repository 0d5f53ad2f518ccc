// Ops that summarise, rank or accumulate along axes.
#include <cmath>

#include "formats/pytorch/ops/table.h"
#include "ops/formulas/short_formulas.h"

namespace ferry::pytorch {
namespace {

// No axes means all. A scalar may name the axis 0, which it lacks.
Ints reducedAxes(const Reading& n) {
  const Ints axes = n.ints("dim", sequence(0, n[0]->rank()));
  return n[0]->rank() == 0 ? Ints() : resolveAxes(axes, n[0]->rank());
}

Expr reduced(const Reading& n, const Expr& x, Reduce::Kind kind) {
  if (x->dtype() == DType::Bool) kind = kind == Reduce::Min || kind == Reduce::All ? Reduce::All : Reduce::Any;
  return x.reduce(kind, reducedAxes(n), n.flag("keepdim"));
}

Expr reduce(const Reading& n) { return reduced(n, n.promoted(0), n.variant<Reduce::Kind>()); }

// Here an empty list of axes means none.
Expr reduceLogically(const Reading& n) {
  const Expr x = n[0].cast(DType::Bool);
  const Expr y = reduced(n, x, n.variant<Reduce::Kind>());
  return n.find("dim") && n.ints("dim").empty() ? x : y;
}

Expr ordered(const Expr& x) { return x->dtype() == DType::Bool ? x.cast(DType::Int32) : x; }

// Without an axis, the position is in the flattened tensor.
Expr argReduce(const Reading& n) {
  const bool hasAxis = n.find("dim") && n[0]->rank() > 0;
  const ArgReduce op{n.variant<Reduce::Kind>() == Reduce::Max ? ArgReduce::Max : ArgReduce::Min,
                     hasAxis ? n.axis("dim") : 0};
  const Expr position = ordered(hasAxis ? n[0] : n[0].reshape({-1})).apply(op);
  return n.flag("keepdim") ? position.unsqueeze(reducedAxes(n)) : position;
}

// Of all elements, along an axis with their positions, or of two tensors.
Values extreme(const Reading& n) {
  const bool isMax = n.variant<Reduce::Kind>() == Reduce::Max;
  if (n.find("other"))
    return {ordered(n.promoted(0)).binary(isMax ? Binary::Max : Binary::Min, ordered(n.promoted(1)))};
  return n.find("dim") ? Values{reduce(n), argReduce(n)} : Values{reduce(n)};
}

// Then the mean. The variant says whether to take the root.
Values variance(const Reading& n) {
  const Expr mean = n[0].reduce(Reduce::Mean, reducedAxes(n));
  const Expr count = sizeScalar(n.b, elementCount(permuted(n[0]->shape(), reducedAxes(n))), mean->dtype());
  const double correction = n.real("correction", n.flag("unbiased", true) ? 1 : 0);
  Expr y = reduced(n, (n[0] - mean).unary(Unary::Square), Reduce::Mean);
  if (correction != 0) y = y * (count / (count - correction).clip(Clamp::relu()));
  return {n.variant<bool>() ? y.unary(Unary::Sqrt) : y, mean.reshape(y->shape())};
}

Expr normOf(const Expr& x, double order, const Ints& axes, bool keepsAxes) {
  const auto sum = [&](const Expr& terms) { return terms.reduce(Reduce::Sum, axes, keepsAxes); };
  if (order == 2) return sum(x.unary(Unary::Square)).unary(Unary::Sqrt);
  if (order == 0) return sum(x.binary(Binary::NotEqual, 0.0).cast(x->dtype()));
  const Expr size = x.unary(Unary::Abs);
  if (std::isinf(order)) return size.reduce(order > 0 ? Reduce::Max : Reduce::Min, axes, keepsAxes);
  return order == 1 ? sum(size) : sum(size.binary(Binary::Pow, order)).binary(Binary::Pow, 1 / order);
}

Expr vectorNorm(const Reading& n) {
  return normOf(n.promoted(0), n.real(n.has("p") ? "p" : "ord", 2), reducedAxes(n), n.flag("keepdim"));
}

Expr vectorOrMatrixNorm(const Reading& n) {
  if (n.has("ord") && reducedAxes(n).size() != 1) unsupported("of a matrix we can only convert the default norm");
  return vectorNorm(n);
}

Expr cosineSimilarity(const Reading& n) {
  const Shape shape = broadcastShapes(n[0]->shape(), n[1]->shape());
  const Ints axes{n.integer("dim", 1)};
  const auto unit = [&](size_t index) {
    const Expr x = n.promoted(index).broadcast(shape);
    return x / normOf(x, 2, axes, true).clip({.min = n.real("eps", 1e-8)});
  };
  return (unit(0) * unit(1)).reduce(Reduce::Sum, axes, false);
}

Expr distances(const Reading& n) {
  return normOf(n[0].unsqueeze({-2}) - n[1].unsqueeze({-3}), n.real("p", 2), {-1}, false);
}

// Each index of `dim` has a norm of its own; -1 means one for the whole tensor.
Expr weightNorm(const Reading& n) {
  Ints axes = sequence(0, n[0]->rank());
  if (n.integer("dim", 0) != -1) std::erase(axes, n.axis("dim", 0));
  return n[0] * (n[1] / normOf(n[0], 2, axes, true));
}

// The last bin includes its upper end.
Expr histogram(const Reading& n) {
  const int64_t bins = n.integer("bins", 100);
  const double lowest = n.real("min", 0);
  const double highest = n.real("max", 0);
  if (lowest == highest) unsupported("it takes its range from the data; give min and max");
  const Expr x = n[0].cast(DType::Float32).reshape({1, -1});
  const Expr place = ((x - lowest) * bins / (highest - lowest)).unary(Unary::Floor);
  const Expr bin = x.binary(Binary::Equal, highest).select(x.like(static_cast<double>(bins - 1)), place);
  const Expr isInside = bin.binary(Binary::Equal, iota(n.b, bins).cast(DType::Float32).unsqueeze({1}));
  return isInside.cast(DType::Float32).reduce(Reduce::Sum, {1}, false);
}

Values topK(const Reading& n) {
  return n.b.addAll(TopK{n.axis("dim", -1), n.size("k"), n.flag("largest", true)}, {n[0]});
}

Values sort(const Reading& n) {
  const int64_t axis = n.axis("dim", -1);
  return n.b.addAll(TopK{axis, n[0]->dim(axis), n.flag("descending")}, {ordered(n[0])});
}

}  // namespace

Rows reductionRows() {
  static const Row rows[] = {
      {"sum", reduce, Reduce::Sum},
      {"mean", reduce, Reduce::Mean},
      {"prod", reduce, Reduce::Prod},
      {"amax", reduce, Reduce::Max},
      {"amin", reduce, Reduce::Min},
      {"all", reduceLogically, Reduce::All},
      {"any", reduceLogically, Reduce::Any},
      {"max", extreme, Reduce::Max},
      {"min", extreme, Reduce::Min},
      {"argmax", argReduce, Reduce::Max},
      {"argmin", argReduce, Reduce::Min},
      {"var var_mean", variance, 0},
      {"std std_mean", variance, 1},
      {"logsumexp", [](const Reading& n) { return logSumExp(n.promoted(0), reducedAxes(n), n.flag("keepdim")); }},
      {"linalg_vector_norm norm", vectorNorm},
      {"linalg_norm", vectorOrMatrixNorm},
      {"cosine_similarity", cosineSimilarity},
      {"cdist _cdist_forward", distances},
      {"_weight_norm", weightNorm},
      {"histc", histogram},
      {"topk", topK},
      {"sort", sort},
      {"argsort", [](const Reading& n) { return sort(n)[1]; }},
      {"cumsum", [](const Reading& n) { return n.promoted(0).apply(CumSum{n.axis("dim")}); }},
      {"cumprod", [](const Reading& n) { return cumulativeProduct(n.promoted(0), {n.axis("dim")}); }},
  };
  return rows;
}

}  // namespace ferry::pytorch
