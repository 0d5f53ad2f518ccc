// Layers that rescale by statistics, stored or of their input.
#include "ops/normalization.h"

#include "base/error.h"
#include "formats/keras/layers/table.h"
#include "ops/checks/layers.h"

namespace ferry::keras {
namespace {

Ints axesOf(const Reading& n, const Ints& fallback = {-1}) {
  return resolveAxes(n.ints("axis", fallback), n.x()->rank());
}

// A parameter with an element for each index along `axes`, in a shape that broadcasts to the input.
Expr spread(const Reading& n, const Expr& parameter, const Ints& axes) {
  const Expr x = n.x();
  Shape shape(x->rank(), 1);
  for (const int64_t axis : axes) shape[axis] = x->dim(axis);
  const bool isPartial = provablyDifferent(elementCount(parameter->shape()), elementCount(shape));
  const Expr whole = isPartial ? parameter.broadcast(permuted(x->shape(), axes)) : parameter;
  if (axes.size() == 1) shape[axes[0]] = elementCount(whole->shape());
  return whole.reshape(part(shape, axes.empty() ? x->rank() : axes[0], x->rank()));
}

Expr scaledAndShifted(const Reading& n, Expr y, const Ints& axes) {
  n.attributes.excuse("scale center");
  if (n.hasWeight("gamma")) y = y * spread(n, n.weight("gamma"), axes);
  return n.hasWeight("beta") ? y + spread(n, n.weight("beta"), axes) : y;
}

Expr batchNorm(const Reading& n) {
  if (n.layer.flag("trainable", true)) refuseTraining(n);
  n.attributes.excuse("scale center momentum synchronized fused renorm renorm_clipping renorm_momentum");
  const Expr variance = n.weight("moving_variance");
  Expr factor = (variance + n.real("epsilon", 1e-3)).unary(Unary::Rsqrt);
  if (n.hasWeight("gamma")) factor = factor * n.weight("gamma", variance->shape());
  const Expr moved = n.weight("moving_mean", variance->shape()) * factor;
  const Expr shift = n.hasWeight("beta") ? n.weight("beta", variance->shape()) - moved : -moved;
  return n.floats() * spread(n, factor, axesOf(n)) + spread(n, shift, axesOf(n));
}

Expr layerNorm(const Reading& n) {
  const Expr x = n.floats();
  const Ints axes = axesOf(n);
  const double epsilon = n.real("epsilon", 1e-3);
  if (!n.flag("rms_scaling")) return scaledAndShifted(n, x.apply(Normalize{Normalize::Standard, axes, epsilon}), axes);
  // Despite its name, this divides by the deviation from the mean.
  const Expr variance = (x - x.reduce(Reduce::Mean, axes)).unary(Unary::Square).reduce(Reduce::Mean, axes);
  return scaledAndShifted(n, x * (variance + epsilon).unary(Unary::Rsqrt), axes);
}

Expr groupNorm(const Reading& n) {
  if (n.mask() && !n.version.isAtLeast(3)) unsupported("its input has a mask");
  const Expr x = n.floats();
  const int64_t axis = n.axis("axis", x->rank(), -1);
  const int64_t groups = n.integer("groups", 32) == -1 ? x->dim(axis).value() : n.integer("groups", 32);
  if (axis == 0 || groups < 1) invalid("it has ", groups, " groups along axis ", axis);
  const Dim before = elementCount(part(x->shape(), 1, axis));
  const Dim after = dividedExactly(x->dim(axis), groups) * elementCount(part(x->shape(), axis + 1, x->rank()));
  const Expr grouped =
      x.reshape(before == 1 ? Shape{x->dim(0), groups, after} : Shape{x->dim(0), before, groups, after});
  const Normalize op{Normalize::Standard, before == 1 ? Ints{2} : Ints{1, 3}, n.real("epsilon", 1e-3)};
  return scaledAndShifted(n, grouped.apply(op).reshape(x->shape()), {axis});
}

Expr rmsNorm(const Reading& n) {
  const Normalize op{Normalize::Rms, axesOf(n), n.real("epsilon", 1e-6)};
  return n.floats().apply(op, {spread(n, n.weight("scale"), op.axes)});
}

// With None for its axis, tf.math.l2_normalize takes them all.
Expr unitNorm(const Reading& n) {
  return n.floats().apply(Normalize{Normalize::L2, axesOf(n, sequence(0, n.x()->rank())), n.real("epsilon", 1e-12)});
}

Expr normalizeOperation(const Reading& n) {
  if (n.integer("order", 2) != 2) unsupported("its order is not 2");
  const double least = n.real("epsilon", 1e-7);
  return n.floats().apply(Normalize{Normalize::L2, axesOf(n), least * least});
}

// Its statistics are in its config if they were given, and are weights if they were learnt.
Expr standardization(const Reading& n) {
  const Ints axes = axesOf(n, {});
  const auto statistic = [&](const char* name) {
    return spread(n, n.hasWeight(name) ? n.weight(name) : n.tensor(name, n.dtype()), axes);
  };
  const Expr deviation = statistic("variance").unary(Unary::Sqrt).binary(Binary::Max, 1e-7);
  return n.flag("invert") ? n.floats() * deviation + statistic("mean") : (n.floats() - statistic("mean")) / deviation;
}

bool scales(const Layer& layer) { return layer.flag("scale", true) || layer.flag("rms_scaling"); }
bool centers(const Layer& layer) { return layer.flag("center", true) && !layer.flag("rms_scaling"); }
bool renormalizes(const Layer& layer) { return layer.flag("renorm"); }
bool learnsStatistics(const Layer& layer) { return layer.find("mean") == nullptr; }

constexpr WeightRow statistic(std::string_view name, bool (*isPresent)(const Layer&) = nullptr) {
  return {.name = name, .isPresent = isPresent, .isTrainable = false};
}

constexpr WeightRow gammaAndBeta[] = {{"gamma", scales}, {"beta", centers}};
constexpr WeightRow batchWeights[] = {
    {"gamma", scales},
    {"beta", centers},
    statistic("moving_mean"),
    statistic("moving_variance"),
    statistic("moving_stddev", renormalizes),
    statistic("renorm_mean", renormalizes),
    statistic("renorm_stddev", renormalizes),
};
constexpr WeightRow scale[] = {{"scale"}};
constexpr WeightRow statistics[] = {statistic("mean", learnsStatistics), statistic("variance", learnsStatistics),
                                    statistic("count", learnsStatistics)};

constexpr Row rows[] = {
    {.names = "BatchNormalization SyncBatchNormalization",
     .read = batchNorm,
     .parameters = "training",
     .weights = batchWeights,
     .masks = MaskRule::Keeps},
    {.names = "LayerNormalization", .read = layerNorm, .weights = gammaAndBeta, .masks = MaskRule::Keeps},
    {.names = "GroupNormalization",
     .read = groupNorm,
     .weights = gammaAndBeta,
     .masks = MaskRule::Keeps,
     .readsMasks = true},
    {.names = "RMSNormalization", .read = rmsNorm, .weights = scale},
    {.names = "UnitNormalization", .read = unitNorm, .masks = MaskRule::Keeps},
    {.names = "Normalization", .read = standardization, .weights = statistics, .masks = MaskRule::KeepsInKeras3},
    {"tf.l2_normalize", unitNorm},
    {"ops.Normalize", normalizeOperation},
};

}  // namespace

Rows normalizationRows() { return rows; }

}  // namespace ferry::keras
