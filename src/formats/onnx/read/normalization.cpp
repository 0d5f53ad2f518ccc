// Ops that rescale elements by a statistic of their neighbours.
#include "ops/normalization.h"

#include <cfloat>

#include "formats/onnx/read/reading.h"
#include "ops/indexing.h"

namespace ferry::onnx {
namespace {

constexpr double defaultEpsilon = 1e-5;

Ints axesFrom(const Reading& n, int64_t fallback) {
  return sequence(n.axis("axis", n[0]->rank(), fallback), n[0]->rank());
}

// Before opset 13, Softmax and its kin treat all axes from `axis` on as one.
Expr alongSoftmaxAxis(const Reading& n, const std::function<Expr(const Expr&, int64_t axis)>& apply) {
  const Shape& shape = n[0]->shape();
  const int64_t axis = n.axis("axis", n[0]->rank(), n.opset < 13 ? 1 : -1);
  const Dim merged = elementCount(part(shape, axis, n[0]->rank()));
  if (n.opset >= 13 || merged == shape[axis]) return apply(n[0], axis);
  return apply(n[0].reshape(joined(part(shape, 0, axis), {merged})), axis).reshape(shape);
}

Expr softmax(const Reading& n) {
  return alongSoftmaxAxis(n, [&](const Expr& x, int64_t axis) { return x.apply(Softmax{axis, n.variant<bool>()}); });
}

Expr hardmax(const Reading& n) {
  return alongSoftmaxAxis(n, [](const Expr& x, int64_t axis) {
    return x.apply(ArgReduce{ArgReduce::Max, axis, DType::Int32})
        .apply(OneHot{axis, x->dim(axis)}, {x.like(1), x.like(0)});
  });
}

// A parameter whose first axis is the channel, ready to broadcast.
Expr perChannel(const Expr& parameter, int64_t rank) {
  Shape shape = parameter->shape();
  while (std::ssize(shape) < rank - 1) shape.emplace_back(1);
  return parameter.reshape(shape);
}

Expr batchNorm(const Reading& n) {
  const DType dtype = n[0]->dtype();
  const auto wide = [&](size_t index) { return n[index].cast(dtype == DType::Float64 ? dtype : DType::Float32); };
  const Expr factor = wide(1) / (wide(4) + n.real("epsilon", defaultEpsilon)).unary(Unary::Sqrt);
  const Expr shift = wide(2) - wide(3) * factor;
  return n[0] * perChannel(factor.cast(dtype), n[0]->rank()) + perChannel(shift.cast(dtype), n[0]->rank());
}

Expr instanceNorm(const Reading& n) {
  const int64_t rank = n[0]->rank();
  const Normalize op{Normalize::Standard, sequence(2, rank), n.real("epsilon", defaultEpsilon)};
  return n[0].apply(op, {perChannel(n[1], rank), perChannel(n[2], rank)});
}

// Opset 18 has a scale and a bias for each group, and opset 21 for each channel.
Expr groupNorm(const Reading& n) {
  const int64_t groups = n.integer("num_groups");
  if (groups < 1) invalid("it has ", groups, " groups");
  const Shape& shape = n[0]->shape();
  const Expr grouped =
      n[0].reshape({n[0]->dim(0), groups, floorDiv(elementCount(part(shape, 1, n[0]->rank())), groups)});
  Expr y = grouped.apply(Normalize{Normalize::Standard, {2}, n.real("epsilon", defaultEpsilon)});
  if (n[1]->dim(0) != groups) y = y.reshape(shape);
  return (y * perChannel(n[1], y->rank()) + perChannel(n[2], y->rank())).reshape(shape);
}

Values layerNorm(const Reading& n) {
  const Normalize op{Normalize::Standard, axesFrom(n, -1), n.real("epsilon", defaultEpsilon)};
  const Expr y = n[0].apply(op, n.hasData(2) ? Values{n[1], n[2]} : Values{n[1]});
  if (!n.gives(1) && !n.gives(2)) return {y};
  const Expr x = n[0].cast(n.dtype("stash_type", DType::Float32));
  const Expr mean = x.reduce(Reduce::Mean, op.axes);
  return {y, mean, ((x - mean).unary(Unary::Square).reduce(Reduce::Mean, op.axes) + op.epsilon).unary(Unary::Rsqrt)};
}

Expr rmsNorm(const Reading& n) {
  const Normalize op{Normalize::Rms, axesFrom(n, -1), n.real("epsilon", defaultEpsilon)};
  return n[0]->dtype() == n[1]->dtype() ? n[0].apply(op, {n[1]}) : n[0].apply(op).cast(n[1]->dtype()) * n[1];
}

// Zeros stay zeros, as in ONNX Runtime.
Expr lpNorm(const Reading& n) {
  n.keep(Keep::Always);
  const Ints axes{n.axis("axis", n[0]->rank(), -1)};
  const int64_t p = n.integer("p", 2);
  if (p != 1 && p != 2) invalid("its p is ", p, ", not 1 or 2");
  const Expr x = n[0].cast(n[0]->dtype() == DType::Float64 ? DType::Float64 : DType::Float32);
  const Expr y = p == 2 ? x.apply(Normalize{Normalize::L2, axes, FLT_MIN})
                        : x / x.unary(Unary::Abs).reduce(Reduce::Sum, axes).clip({.min = FLT_MIN});
  return y.cast(n[0]->dtype());
}

// Before opset 9 it had two flags in place of the axes.
Expr meanVarianceNorm(const Reading& n) {
  const Ints axes = n.ints("axes", n.flag("across_channels") ? Ints{0, 1, 2, 3} : Ints{0, 2, 3});
  const Expr centred = n[0] - n[0].reduce(Reduce::Mean, axes);
  if (!n.flag("normalize_variance", true)) return centred;
  return centred / (centred.unary(Unary::Square).reduce(Reduce::Mean, axes).unary(Unary::Sqrt) + 1e-9);
}

Expr localResponseNorm(const Reading& n) {
  const int64_t size = n.integer("size");
  if (size < 1) invalid("its size is ", size);
  return n[0].apply(LocalResponseNorm{.axis = 1,
                                      .before = (size - 1) / 2,
                                      .after = size / 2,
                                      .bias = n.real("bias", 1),
                                      .alpha = n.real("alpha", 1e-4) / static_cast<double>(size),
                                      .beta = n.real("beta", 0.75)});
}

}  // namespace

Respellings normalizationRespellings() {
  static const Respelling rows[] = {
      {"BatchNormalization", batchNorm, Keep::Never},
      {"GroupNormalization", groupNorm},
      {"Hardmax", hardmax},
      {"InstanceNormalization", instanceNorm},
      {"LRN", localResponseNorm},
      {"LayerNormalization", layerNorm},
      {"LogSoftmax", softmax, 1},
      {"LpNormalization", lpNorm},
      {"MeanVarianceNormalization", meanVarianceNorm, Keep::Never},
      {"RMSNormalization", rmsNorm},
      {"SimplifiedLayerNormalization", rmsNorm},
      {"Softmax", softmax, 0},
  };
  return rows;
}

}  // namespace ferry::onnx
