// Ops that make a tensor from attributes and sizes.
#include <numbers>

#include "formats/onnx/read/reading.h"
#include "ops/formulas/generators.h"
#include "ops/formulas/segments.h"
#include "ops/random.h"

namespace ferry::onnx {
namespace {

Constant constantIn(const Reading& n) {
  if (n.has("value")) return n.tensor("value");
  if (n.has("sparse_value")) return n.tensor("sparse_value");
  if (n.has("value_float")) return Tensor::ofReals(DType::Float32, {}, {n.real("value_float")});
  if (n.has("value_int")) return Tensor::ofInts(DType::Int64, {}, {n.integer("value_int")});
  const Ints ints = n.ints("value_ints");
  if (n.has("value_ints")) return Tensor::ofInts(DType::Int64, {std::ssize(ints)}, ints);
  const std::vector<double> reals = n.reals("value_floats");
  if (n.has("value_floats")) return Tensor::ofReals(DType::Float32, {std::ssize(reals)}, reals);
  unsupported("it holds strings, which only ONNX has");
}

Expr constantOfShape(const Reading& n) {
  const Expr value(n.b, n.has("value") ? n.b.constant(n.tensor("value")) : n.b.scalar(0));
  return value.reshape({}).broadcast(n.extents(0));
}

Expr shape(const Reading& n) {
  if (!n[0]->type().isRanked() && !n.has("start") && !n.has("end")) return n[0].apply(ShapeOf{DType::Int64});
  const Slice axes = sliceOf({n[0]->rank()}, {{0, n.integer("start", 0), n.integer("end", INT64_MAX)}});
  const int64_t begin = axes.begin[0].value();
  return {n.b, n.b.sizes(part(n[0]->shape(), begin, begin + axes.shape[0].value()))};
}

Expr eyeLike(const Reading& n) {
  const Dim diagonal = clamp(n.integer("k", 0), -INT32_MAX, INT32_MAX);
  return bandMask(n.b, n[0]->dim(0), n[0]->dim(1), -diagonal, diagonal).cast(n.dtype("dtype", n[0]->dtype()));
}

Expr triangle(const Reading& n) {
  const Dim diagonal = n.hasData(1) ? clamp(n.size(1), -INT32_MAX, INT32_MAX) : 0;
  const Dim rows = n[0]->dim(-2);
  const Dim columns = n[0]->dim(-1);
  const bool isUpper = n.flag("upper", true);
  return bandMask(n.b, rows, columns, isUpper ? -diagonal : rows, isUpper ? columns : diagonal)
      .select(n[0], n[0].like(0));
}

Expr uniformValues(const Reading& n, const Shape& shape) {
  n.keep(Keep::Always);
  if (n.has("seed"))
    n.refuseUnlessKept("no other runtime can repeat the numbers that its seed gives; export it without one");
  return {n.b, n.b.add(RandomUniform{shape}, {})};
}

Shape randomShape(const Reading& n) { return n.has(0) ? n[0]->shape() : shapeOf(n.ints("shape")); }

Expr asRandomResult(const Reading& n, const Expr& x) {
  return x.cast(n.dtype("dtype", n.has(0) ? n[0]->dtype() : DType::Float32));
}

Expr uniform(const Reading& n) {
  const double low = n.real("low", 0);
  return asRandomResult(n, uniformValues(n, randomShape(n)) * (n.real("high", 1) - low) + low);
}

// The Box-Muller transform.
Expr normal(const Reading& n) {
  const Expr radius = ((1 - uniformValues(n, randomShape(n))).unary(Unary::Log) * -2).unary(Unary::Sqrt);
  const Expr angle = uniformValues(n, randomShape(n)) * (2 * std::numbers::pi);
  return asRandomResult(n, radius * angle.unary(Unary::Cos) * n.real("scale", 1) + n.real("mean", 0));
}

Expr bernoulli(const Reading& n) {
  return asRandomResult(n, uniformValues(n, n[0]->shape()).binary(Binary::Less, n[0].cast(DType::Float32)));
}

}  // namespace

Respellings generatorRespellings() {
  static const Respelling rows[] = {
      {"Bernoulli", bernoulli},
      {"Constant", [](const Reading& n) { return Expr(n.b, n.b.constant(constantIn(n))); }},
      {"ConstantOfShape", constantOfShape},
      {"EyeLike", eyeLike},
      {"RandomNormal", normal},
      {"RandomNormalLike", normal},
      {"RandomUniform", uniform},
      {"RandomUniformLike", uniform},
      {"Range", [](const Reading& n) { return range(n[0], n[1], n[2]); }},
      {"Shape", shape},
      {"Size", [](const Reading& n) { return sizeScalar(n.b, elementCount(n[0]->shape()), DType::Int64); }},
      {"Trilu", triangle},
      {"com.microsoft.Trilu", triangle},
  };
  return rows;
}

}  // namespace ferry::onnx
