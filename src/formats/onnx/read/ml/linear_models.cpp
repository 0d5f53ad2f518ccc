// Linear models and support vector machines.
#include <algorithm>

#include "formats/onnx/read/ml/scores.h"
#include "ops/indexing.h"
#include "ops/linear.h"

namespace ferry::onnx {
namespace {

using Reals = std::vector<double>;

// One row of `numbers` for each of `count` things.
Expr matrixOf(Builder& b, const Reals& numbers, int64_t count) {
  if (count < 1) invalid("it has no classes, targets or support vectors");
  return realConstant(b, {count, std::ssize(numbers) / count}, numbers);
}

Expr linearScores(const Reading& n, int64_t count, const Reals& intercepts) {
  const Expr weights = matrixOf(n.b, n.reals("coefficients"), count);
  const Expr x = rowsOf(n, weights->dim(1).value());
  if (std::ssize(intercepts) != count) return x.apply(Dense(), {weights});
  return x.apply(Dense(), {weights, realConstant(n.b, {count}, intercepts)});
}

Expr linearRegressor(const Reading& n) {
  return transformed(linearScores(n, n.integer("targets", 1), n.reals("intercepts")), transformOf(n));
}

Values linearClassifier(const Reading& n) {
  const Labels labels(n, "classlabels_ints");
  const Reals intercepts = n.reals("intercepts");
  const Expr scores = linearScores(n, std::ssize(intercepts), intercepts);
  if (intercepts.size() > 1) return {labels.ofHighest(scores), transformed(scores, transformOf(n))};
  if (labels.count() != 2) unsupported("it has one score for ", labels.count(), " classes");
  return {labels.at(scores.binary(Binary::Greater, 0.0)), forBothClasses(scores, Score::Probability, transformOf(n))};
}

// [rows, vectors]. |x - v|^2 = |x|^2 - 2 x.v + |v|^2 is one product, but it loses digits where the vectors lie far from
// their centre in units of the kernel's width. Then every difference is taken.
Expr squaredDistances(const Expr& x, Reals vectors, int64_t count, double gamma) {
  constexpr double mostSpread = 16;
  Builder& b = x.builder();
  const int64_t width = x->dim(1).value();
  const Expr given = matrixOf(b, vectors, count);
  Reals centre(width);
  Reals norms(count);
  for (size_t i = 0; i < vectors.size(); ++i) centre[i % width] += vectors[i] / static_cast<double>(count);
  for (double& coordinate : centre) coordinate = static_cast<float>(coordinate);
  for (size_t i = 0; i < vectors.size(); ++i) {
    const double offset = vectors[i] - centre[i % width];
    norms[i / width] += offset * offset;
    vectors[i] = -2 * offset;
  }
  if (gamma * std::ranges::max(norms) > mostSpread)
    return x.unsqueeze({1}).binary(Binary::SquaredDifference, given).reduce(Reduce::Sum, {2}, /*keepsAxes=*/false);
  const Expr centred = x - realConstant(b, {width}, centre);
  return centred.apply(Dense(), {matrixOf(b, vectors, count), realConstant(b, {count}, norms)}) +
         (centred * centred).reduce(Reduce::Sum, {1});
}

// [rows, vectors]: the kernel of each row with each support vector.
Expr kernelValues(const Reading& n, int64_t count) {
  enum class Kernel : uint8_t { Linear, Polynomial, Radial, Sigmoid };
  const auto kernel = n.choice<Kernel>("kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"});
  Reals parameters = n.reals("kernel_params");
  parameters.resize(3);
  const double gamma = parameters[0];
  const double offset = parameters[1];
  const double degree = parameters[2];
  const Reals vectors = n.reals("support_vectors");
  const Expr matrix = matrixOf(n.b, vectors, count);
  const Expr x = rowsOf(n, matrix->dim(1).value());
  if (kernel == Kernel::Radial) return (squaredDistances(x, vectors, count, gamma) * -gamma).unary(Unary::Exp);
  const Expr products = x.apply(Dense(), {matrix});
  if (kernel == Kernel::Linear) return products;
  const Expr shifted = products * gamma + offset;
  return kernel == Kernel::Sigmoid ? shifted.unary(Unary::Tanh) : shifted.binary(Binary::Pow, degree);
}

// A machine without support vectors, as liblinear makes them.
Expr primalScores(const Reading& n, int64_t count) {
  n.attributes.excuse("kernel_type kernel_params support_vectors");
  const Reals rho = n.reals("rho");
  if (rho.empty()) invalid("it lacks the attribute rho");
  return linearScores(n, count, Reals(count, rho[0]));
}

Expr svmRegressor(const Reading& n) {
  if (transformOf(n) != Transform::None) unsupported("runtimes disagree about whether its post_transform applies");
  const int64_t count = n.integer("n_supports", 0);
  const auto dualScores = [&] {
    const Expr weights = realConstant(n.b, {1, count}, n.reals("coefficients"));
    return kernelValues(n, count).apply(Dense(), {weights, realConstant(n.b, {1}, n.reals("rho"))});
  };
  const Expr scores = count > 0 ? dualScores() : primalScores(n, 1);
  return n.flag("one_class") ? scores.binary(Binary::Greater, 0.0).select(scores.like(1), scores.like(-1)) : scores;
}

// libsvm has a machine for each pair of classes, whose score is positive for the first.
struct Pair {
  int64_t first;
  int64_t second;
};

std::vector<Pair> pairsOf(int64_t classes) {
  std::vector<Pair> pairs;
  for (int64_t first = 0; first < classes; ++first)
    for (int64_t second = first + 1; second < classes; ++second) pairs.push_back({first, second});
  return pairs;
}

// [rows, pairs]. A vector has a coefficient for each class but its own.
Expr pairScores(const Reading& n, const Ints& vectorsPerClass, const std::vector<Pair>& pairs) {
  constexpr int64_t mostWeights = int64_t{1} << 27;
  const Reals coefficients = n.reals("coefficients");
  Ints starts{0};
  for (const int64_t own : vectorsPerClass) {
    if (own < 0 || own > std::ssize(coefficients)) invalid("a class has ", own, " support vectors");
    starts.push_back(starts.back() + own);
  }
  const int64_t count = starts.back();
  if (std::ssize(coefficients) < count * (std::ssize(vectorsPerClass) - 1)) invalid("it has too few coefficients");
  if (count * std::ssize(pairs) > mostWeights) unsupported("it has too many classes and support vectors");
  Reals weights;
  for (const auto [first, second] : pairs) {
    const auto row = weights.insert(weights.end(), count, 0.0);
    for (int64_t i = starts[first]; i < starts[first + 1]; ++i) row[i] = coefficients[((second - 1) * count) + i];
    for (int64_t i = starts[second]; i < starts[second + 1]; ++i) row[i] = coefficients[(first * count) + i];
  }
  const Values layer{matrixOf(n.b, weights, std::ssize(pairs)), realConstant(n.b, {std::ssize(pairs)}, n.reals("rho"))};
  return kernelValues(n, count).apply(Dense(), layer);
}

// [rows, classes, classes], where (i, j) is `forFirst` of the pair if i < j, its complement if i > j, and else 0.
Expr againstEachOther(const Expr& forFirst, const std::vector<Pair>& pairs, int64_t classes) {
  Builder& b = forFirst.builder();
  const int64_t count = std::ssize(pairs);
  Ints sources(classes * classes, 2 * count);
  for (int64_t i = 0; i < count; ++i) {
    sources[(pairs[i].first * classes) + pairs[i].second] = i;
    sources[(pairs[i].second * classes) + pairs[i].first] = count + i;
  }
  const Expr all = concat(b, {forFirst, 1 - forFirst}, 1).pad({0, 0}, {0, 1});
  return all.apply(Gather{1}, {b.constant(Tensor::ofInts(DType::Int32, {classes, classes}, sources))});
}

// The second method of Wu, Lin and Weng, "Probability estimates for multi-class classification by pairwise coupling".
// libsvm stops well short of the solution, so each row takes the same steps as there.
Expr coupled(const Expr& pairwise) {
  constexpr int mostSweeps = 100;
  Builder& outer = pairwise.builder();
  const int64_t classes = pairwise->dim(1).value();
  const double tolerance = 0.005 / static_cast<double>(classes);
  const Expr reversed = pairwise.transpose({0, 2, 1});
  const Expr diagonal = (reversed * reversed).reduce(Reduce::Sum, {2}, /*keepsAxes=*/false);
  const Expr positions = iota(outer, classes);
  const Expr identity = positions.unsqueeze({1}).binary(Binary::Equal, positions).cast(DType::Float32);
  const Expr q = diagonal.unsqueeze({2}) * identity - pairwise * reversed;

  const auto timesQ = [&](const Expr& p) {
    return (p.unsqueeze({1}) * Expr(p.builder(), q)).reduce(Reduce::Sum, {2}, false);
  };
  const auto errorsOf = [](const Expr& p, const Expr& qp) { return (p * qp).reduce(Reduce::Sum, {1}) - qp; };
  const auto worstErrors = [&](const Expr& p) {
    return errorsOf(p, timesQ(p)).unary(Unary::Abs).reduce(Reduce::Max, {1});
  };
  const auto goesOn = [&](Builder& b, const Values& now) -> Value* {
    const Expr isAnyOff =
        worstErrors({b, now[1]}).binary(Binary::GreaterEqual, tolerance).reduce(Reduce::Any, {0, 1}, false);
    return Expr(b, now[0]).binary(Binary::Less, mostSweeps).binary(Binary::And, isAnyOff);
  };
  const auto sweep = [&](Builder& b, const Values& now) -> Values {
    Expr p(b, now[1]);
    Expr qp = timesQ(p);
    const Expr isOff = worstErrors(p).binary(Binary::GreaterEqual, tolerance).cast(DType::Float32);
    for (int64_t i = 0; i < classes; ++i) {
      const Expr step = isOff * errorsOf(p, qp).narrow(1, i, 1) / Expr(b, diagonal).narrow(1, i, 1);
      p = (p + step * Expr(b, identity).narrow(0, i, 1)) / (step + 1);
      qp = (qp + step * Expr(b, q).narrow(1, i, 1).squeeze({1})) / (step + 1);
    }
    return {Expr(b, now[0]) + 1, p};
  };
  const Expr even = filled(outer, diagonal->shape(), 1 / static_cast<double>(classes));
  return {outer, outer.loop({outer.scalar(0, DType::Int32), even}, goesOn, sweep)[1]};
}

Values primalClassifier(const Reading& n, const Labels& labels) {
  const Expr scores = primalScores(n, labels.count());
  if (labels.count() != 2) return {labels.ofHighest(scores), transformed(scores, transformOf(n))};
  // ONNX Runtime takes a high score of either class for the second.
  const bool isProbability = std::ranges::min(n.reals("coefficients")) >= 0;
  const Expr highest = scores.reduce(Reduce::Max, {1});
  const Expr isHigh = isProbability ? highest.binary(Binary::GreaterEqual, 0.5) : highest.binary(Binary::Greater, 0.0);
  const Expr isSecond = highest.binary(Binary::Greater, scores.narrow(1, 0, 1)).binary(Binary::Or, isHigh);
  return {labels.at(isSecond), transformed(scores, transformOf(n))};
}

Values svmClassifier(const Reading& n) {
  constexpr int64_t mostClasses = 1000;
  constexpr double leastProbability = 1e-7;
  const Labels labels(n, "classlabels_ints");
  const Ints vectorsPerClass = n.ints("vectors_per_class");
  if (allEqual(vectorsPerClass, 0)) return primalClassifier(n, labels);
  const int64_t classes = labels.count();
  if (std::ssize(vectorsPerClass) != classes)
    invalid("it has vectors for ", vectorsPerClass.size(), " of ", classes, " classes");
  if (classes < 2 || classes > mostClasses) unsupported("it has ", classes, classes == 1 ? " class" : " classes");

  const std::vector<Pair> pairs = pairsOf(classes);
  const Expr scores = pairScores(n, vectorsPerClass, pairs);
  const Expr wins = againstEachOther(scores.binary(Binary::Greater, 0.0).cast(DType::Float32), pairs, classes);
  Value* label = labels.ofHighest(wins.reduce(Reduce::Sum, {2}, /*keepsAxes=*/false));
  const Transform transform = transformOf(n);
  const Reals slopes = n.reals("prob_a");
  const Reals offsets = n.reals("prob_b");
  if (slopes.empty() && classes > 2) return {label, transformed(scores, transform)};
  if (slopes.empty())
    return {label,
            forBothClasses(scores, transform == Transform::None ? Score::Margin : Score::Probability, transform)};

  const Ints perPair{std::ssize(pairs)};
  const Expr logits = scores * realConstant(n.b, perPair, slopes) + realConstant(n.b, perPair, offsets);
  const Expr forFirst = (-logits).unary(Unary::Sigmoid).clip({leastProbability, 1 - leastProbability});
  return {label, transformed(coupled(againstEachOther(forFirst, pairs, classes)), transform)};
}

}  // namespace

Respellings linearModelRespellings() {
  static const Respelling rows[] = {
      {"ai.onnx.ml.LinearClassifier", linearClassifier, Keep::Always},
      {"ai.onnx.ml.LinearRegressor", linearRegressor, Keep::Always},
      {"ai.onnx.ml.SVMClassifier", svmClassifier, Keep::Always},
      {"ai.onnx.ml.SVMRegressor", svmRegressor, Keep::Always},
  };
  return rows;
}

}  // namespace ferry::onnx
