// Layers on one element at a time, and those that rescale elements.
#include <cmath>

#include "formats/caffe/reading.h"
#include "ops/formulas/short_formulas.h"
#include "ops/normalization.h"

namespace ferry::caffe {
namespace {

Expr readUnary(const Reading& n) { return n[0].unary(n.variant<Unary::Kind>()); }

Expr readRelu(const Reading& n) {
  const double slope = n.real("negative_slope", 0);
  return slope == 0 ? n[0].clip(Clamp::relu()) : n[0].apply(LeakyRelu{slope});
}

// A blob with one element for each channel, or one for all.
Expr perChannel(const Reading& n, size_t index, bool isShared = false) {
  const Expr x = n[0];
  return isShared || x->rank() < 2 ? n.blob(index, {}) : n.blob(index, {x->dim(1)}).alongAxis(1, x->rank());
}

Expr readPRelu(const Reading& n) { return n[0].binary(Binary::PRelu, perChannel(n, 0, n.flag("channel_shared"))); }

Expr readElu(const Reading& n) { return elu(n[0], n.real("alpha", 1)); }

Expr readSwish(const Reading& n) { return n[0] * (n[0] * n.real("beta", 1)).unary(Unary::Sigmoid); }

Expr readClip(const Reading& n) { return n[0].clip({n.real("min", 0), n.real("max", 0)}); }

Expr readThreshold(const Reading& n) {
  return n[0].binary(Binary::Greater, n.real("threshold", 0)).cast(DType::Float32);
}

Expr scaledAndShifted(const Reading& n) { return n[0] * n.real("scale", 1) + n.real("shift", 0); }

double logOfBase(const Reading& n) {
  const double base = n.real("base", -1);
  if (base <= 0 && base != -1) invalid("its base is ", base);
  return base == -1 ? 1 : std::log(base);
}

Expr readPower(const Reading& n) {
  const double power = n.real("power", 1);
  return power == 1 ? scaledAndShifted(n) : scaledAndShifted(n).binary(Binary::Pow, power);
}

Expr readExp(const Reading& n) { return (scaledAndShifted(n) * logOfBase(n)).unary(Unary::Exp); }

Expr readLog(const Reading& n) { return scaledAndShifted(n).unary(Unary::Log) * (1 / logOfBase(n)); }

Values readEltwise(const Reading& n) {
  constexpr std::array kinds{Binary::Add, Binary::Mul, Binary::Max};
  const Binary::Kind kind = kinds.at(n.choice<size_t>("operation", {"SUM", "PROD", "MAX"}));
  const std::vector<double> factors = kind == Binary::Add ? n.reals("coeff") : std::vector<double>();
  if (!factors.empty() && factors.size() != n.inputCount())
    invalid("it has ", factors.size(), " coefficients for ", n.inputCount(), " inputs");
  const auto term = [&](size_t index) { return factors.empty() ? n[index] : n[index] * factors[index]; };
  Expr result = term(0);
  for (size_t index = 1; index < n.inputCount(); ++index) result = result.binary(kind, term(index));
  return {result};
}

// The second bottom, or else the first blob. Its axes start at `axis`.
Expr alignedFactor(const Reading& n) {
  const Expr x = n[0];
  const bool isLearned = n.inputCount() < 2;
  const int64_t given = isLearned ? n.integer("num_axes", 1) : n[1]->rank();
  const int64_t first = given == 0 ? 0 : n.axis("axis", n[0]->rank(), 1);
  const int64_t end = given == -1 ? x->rank() : first + given;
  if (end < first || end > x->rank()) invalid("its ", given, " axes do not fit the shape ", x->shape());
  const Shape shape = joined(isLearned ? part(x->shape(), first, end) : n[1]->shape(), Shape(x->rank() - end, 1));
  return isLearned ? n.blob(0, shape) : n[1].reshape(shape);
}

Expr readScale(const Reading& n) {
  const Expr factor = alignedFactor(n);
  const Expr product = n[0] * factor;
  return n.flag("bias_term") ? product + n.blob(n.inputCount() < 2 ? 1 : 0, factor->shape()) : product;
}

Expr readBias(const Reading& n) { return n[0] + alignedFactor(n); }

// A layer may set its own phase, and then keeps it when the net is run for inference.
bool isTraining(const Reading& n) { return n.string("phase") == "TRAIN"; }

Expr readDropout(const Reading& n) {
  if (isTraining(n)) unsupported("its phase is TRAIN, so it drops elements at random; remove that field");
  if (n.flag("scale_train", true)) return n[0];
  return n[0] * (1 - n.real("dropout_ratio", 0.5));
}

// The first two blobs hold the means and the variances, each times `weight`.
Expr normalizedByBlobs(const Reading& n, double epsilon, double weight) {
  const double share = weight == 0 ? 0 : 1 / weight;
  const Expr factor = (perChannel(n, 1) * share + epsilon).unary(Unary::Rsqrt);
  return n[0] * factor + perChannel(n, 0) * factor * -share;
}

Expr normalizedByBatch(const Expr& x, double epsilon) {
  Ints axes = sequence(0, x->rank());
  std::erase(axes, 1);
  return x.apply(Normalize{Normalize::Standard, axes, epsilon});
}

// The third blob is the factor by which the stored means and variances are scaled. NVIDIA's branch ignores it, and has
// a scale and a bias in two more blobs.
Expr readBatchNorm(const Reading& n) {
  const bool isNvidias = n.blobs.size() > 3;
  const double epsilon = std::max(n.real("eps", 1e-5), isNvidias ? 1e-5 : 0);
  const bool usesBlobs = n.flag("use_global_stats", !isTraining(n));
  const double weight = usesBlobs || !n.blobs.empty() ? n.blob(2, {})->constant()->reals()[0] : 0;
  const Expr y = usesBlobs ? normalizedByBlobs(n, epsilon, isNvidias ? 1 : weight) : normalizedByBatch(n[0], epsilon);
  return isNvidias ? y * perChannel(n, 3) + perChannel(n, 4) : y;
}

// The result always has four axes. Epsilon is added to the deviation, not to the variance.
Expr readMeanVarianceNorm(const Reading& n) {
  const Expr x = n[0].unsqueeze(sequence(n[0]->rank(), std::max<int64_t>(n[0]->rank(), 4)));
  const Ints axes = sequence(n.flag("across_channels") ? 1 : 2, x->rank());
  const Expr centred = x - x.reduce(Reduce::Mean, axes);
  if (!n.flag("normalize_variance", true)) return centred;
  return centred / ((centred * centred).reduce(Reduce::Mean, axes).unary(Unary::Sqrt) + n.real("eps", 1e-9));
}

Expr readNormalize(const Reading& n) {
  const Expr x = n[0];
  const Ints axes = sequence(1, n.flag("across_spatial", true) ? x->rank() : 2);
  const Expr length = ((x * x).reduce(Reduce::Sum, axes) + n.real("eps", 1e-10)).unary(Unary::Sqrt);
  return x / length * perChannel(n, 0, n.flag("channel_shared", true));
}

Expr readSoftmax(const Reading& n) { return n[0].apply(Softmax{n.axis("axis", n[0]->rank(), 1)}); }

}  // namespace

std::vector<LayerType> elementwiseLayers() {
  return {{"AbsVal", "", readUnary, Unary::Abs},
          {"BatchNorm", "batch_norm_param", readBatchNorm},
          {"Bias", "bias_param", readBias},
          {"BNLL", "", readUnary, Unary::Softplus},
          {"Clip", "clip_param", readClip},
          {"Eltwise", "eltwise_param", readEltwise},
          {"Dropout", "dropout_param", readDropout},
          {"ELU", "elu_param", readElu},
          {"Exp", "exp_param", readExp},
          {"Log", "log_param", readLog},
          {"MVN", "mvn_param", readMeanVarianceNorm},
          {"Normalize", "norm_param", readNormalize},
          {"Power", "power_param", readPower},
          {"PReLU", "prelu_param", readPRelu},
          {"ReLU", "relu_param", readRelu},
          {"Scale", "scale_param", readScale},
          {"Sigmoid", "", readUnary, Unary::Sigmoid},
          {"Softmax", "softmax_param", readSoftmax},
          {"Swish", "swish_param", readSwish},
          {"TanH", "", readUnary, Unary::Tanh},
          {"Threshold", "threshold_param", readThreshold}};
}

}  // namespace ferry::caffe
