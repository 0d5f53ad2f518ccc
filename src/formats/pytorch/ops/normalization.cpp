// Norms and softmax.
#include "ops/normalization.h"

#include <algorithm>
#include <cfloat>

#include "formats/pytorch/ops/table.h"

namespace ferry::pytorch {
namespace {

constexpr double defaultEpsilon = 1e-5;

// The named vector, ready to broadcast along the channels of the first argument.
Expr perChannel(const Reading& n, const char* name) {
  return n.promoted(name).alongAxis(0, std::max<int64_t>(n[0]->rank() - 1, 1));
}

Expr scaledAndShifted(const Reading& n, Expr x) {
  if (n.find("weight")) x = x * perChannel(n, "weight");
  return n.find("bias") ? x + perChannel(n, "bias") : x;
}

Expr standardised(const Reading& n, const Expr& x, const Ints& axes) {
  return x.apply(Normalize{Normalize::Standard, axes, n.real("eps", defaultEpsilon)});
}

Expr byRunningStatistics(const Reading& n) {
  const Expr deviation = (perChannel(n, "running_var") + n.real("eps")).unary(Unary::Sqrt);
  const Expr factor = (n.find("weight") ? perChannel(n, "weight") : deviation.like(1)) / deviation;
  const Expr shift = perChannel(n, "running_mean") * factor;
  return n[0] * factor + (n.find("bias") ? perChannel(n, "bias") - shift : -shift);
}

// Without running statistics a norm takes the input's own, in evaluation too.
Expr batchNorm(const Reading& n) {
  if (n.has("running_mean")) {
    n.refuseTraining("training");
    return byRunningStatistics(n);
  }
  n.find("training");
  Ints axes = sequence(2, n[0]->rank());
  if (n[0]->dim(0) != 1 || axes.empty()) axes.insert(axes.begin(), 0);
  return scaledAndShifted(n, standardised(n, n[0], axes));
}

Expr instanceNorm(const Reading& n) {
  if (n.has("running_mean")) {
    n.refuseTraining("use_input_stats");
    return byRunningStatistics(n);
  }
  n.find("use_input_stats");
  return scaledAndShifted(n, standardised(n, n[0], sequence(2, n[0]->rank())));
}

Expr groupNorm(const Reading& n) {
  const Shape& shape = n[0]->shape();
  const Dim groups = n.integer(n.has("group") ? "group" : "num_groups");
  const Expr grouped =
      n[0].reshape({n[0]->dim(0), groups, floorDiv(elementCount(part(shape, 1, n[0]->rank())), groups)});
  return scaledAndShifted(n, standardised(n, grouped, {2}).reshape(shape));
}

Expr layerNorm(const Reading& n) {
  const auto kind = n.variant<Normalize::Kind>();
  const int64_t rank = n[0]->rank();
  const double smallest = n[0]->dtype() == DType::Float64 ? DBL_EPSILON : FLT_EPSILON;
  const Normalize op{kind, sequence(rank - std::ssize(n.sizes("normalized_shape")), rank),
                     n.real("eps", kind == Normalize::Rms ? smallest : defaultEpsilon)};
  Values parameters;
  if (n.find("weight") || n.find("bias")) parameters.push_back(n.promoted("weight", 1));
  if (n.find("bias")) parameters.push_back(n.promoted("bias"));
  return n[0].apply(op, parameters);
}

Expr softmax(const Reading& n) { return n.promoted(0).apply(Softmax{n.axis("dim"), n.variant<bool>()}); }

}  // namespace

Rows normalizationRows() {
  static const Row rows[] = {
      {"batch_norm _native_batch_norm_legit _native_batch_norm_legit_no_training", batchNorm},
      {"instance_norm", instanceNorm},
      {"group_norm native_group_norm", groupNorm},
      {"layer_norm native_layer_norm", layerNorm, Normalize::Standard},
      {"rms_norm", layerNorm, Normalize::Rms},
      {"softmax _softmax", softmax, 0},
      {"log_softmax _log_softmax", softmax, 1},
  };
  return rows;
}

}  // namespace ferry::pytorch
