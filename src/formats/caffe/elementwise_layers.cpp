// Layers on one element at a time, and those that rescale elements.
#include <cmath>

#include "formats/caffe/layer.h"
#include "ops/formulas/short_formulas.h"
#include "ops/normalization.h"

namespace ferry::caffe {
namespace {

template <Unary::Kind Which>
Values readUnary(const Layer& layer) {
  return {layer.bottom().unary(Which)};
}

Values readRelu(const Layer& layer) {
  const double slope = layer.parameters.real("negative_slope");
  return {slope == 0 ? layer.bottom().clip(Clamp::relu()) : layer.bottom().apply(LeakyRelu{slope})};
}

// A blob with one element for each channel, or one for all.
Expr perChannel(const Layer& layer, size_t index, bool isShared = false) {
  const Expr x = layer.bottom();
  return isShared || x->rank() < 2 ? layer.blob(index, {}) : layer.blob(index, {x->dim(1)}).alongAxis(1, x->rank());
}

Values readPRelu(const Layer& layer) {
  return {layer.bottom().binary(Binary::PRelu, perChannel(layer, 0, layer.parameters.flag("channel_shared")))};
}

Values readElu(const Layer& layer) { return {elu(layer.bottom(), layer.parameters.real("alpha", 1))}; }

Values readSwish(const Layer& layer) {
  return {layer.bottom() * (layer.bottom() * layer.parameters.real("beta", 1)).unary(Unary::Sigmoid)};
}

Values readClip(const Layer& layer) {
  return {layer.bottom().clip({layer.parameters.real("min"), layer.parameters.real("max")})};
}

Values readThreshold(const Layer& layer) {
  return {layer.bottom().binary(Binary::Greater, layer.parameters.real("threshold")).cast(DType::Float32)};
}

Expr scaledAndShifted(const Layer& layer) {
  return layer.bottom() * layer.parameters.real("scale", 1) + layer.parameters.real("shift");
}

double logOfBase(const Layer& layer) {
  const double base = layer.parameters.real("base", -1);
  if (base <= 0 && base != -1) invalid("its base is ", base);
  return base == -1 ? 1 : std::log(base);
}

Values readPower(const Layer& layer) {
  const double power = layer.parameters.real("power", 1);
  return {power == 1 ? scaledAndShifted(layer) : scaledAndShifted(layer).binary(Binary::Pow, power)};
}

Values readExp(const Layer& layer) { return {(scaledAndShifted(layer) * logOfBase(layer)).unary(Unary::Exp)}; }

Values readLog(const Layer& layer) { return {scaledAndShifted(layer).unary(Unary::Log) * (1 / logOfBase(layer))}; }

Values readEltwise(const Layer& layer) {
  const std::string operation = layer.parameters.text("operation", "SUM");
  const Binary::Kind kind = operation == "SUM" ? Binary::Add : operation == "PROD" ? Binary::Mul : Binary::Max;
  const std::vector<double> factors = kind == Binary::Add ? layer.parameters.reals("coeff") : std::vector<double>();
  if (!factors.empty() && factors.size() != layer.bottoms.size())
    invalid("it has ", factors.size(), " coefficients for ", layer.bottoms.size(), " inputs");
  const auto term = [&](size_t index) {
    return factors.empty() ? layer.bottom(index) : layer.bottom(index) * factors[index];
  };
  Expr result = term(0);
  for (size_t index = 1; index < layer.bottoms.size(); ++index) result = result.binary(kind, term(index));
  return {result};
}

// The second bottom, or else the first blob. Its axes start at `axis`.
Expr alignedFactor(const Layer& layer) {
  const Expr x = layer.bottom();
  const bool isLearned = layer.bottoms.size() < 2;
  const int64_t given = isLearned ? layer.parameters.integer("num_axes", 1) : layer.bottom(1)->rank();
  const int64_t first = given == 0 ? 0 : layer.axis(1);
  const int64_t end = given == -1 ? x->rank() : first + given;
  if (end < first || end > x->rank()) invalid("its ", given, " axes do not fit the shape ", x->shape());
  const Shape shape =
      joined(isLearned ? part(x->shape(), first, end) : layer.bottom(1)->shape(), Shape(x->rank() - end, 1));
  return isLearned ? layer.blob(0, shape) : layer.bottom(1).reshape(shape);
}

Values readScale(const Layer& layer) {
  const Expr factor = alignedFactor(layer);
  const Expr product = layer.bottom() * factor;
  return {layer.parameters.flag("bias_term") ? product + layer.blob(layer.bottoms.size() < 2 ? 1 : 0, factor->shape())
                                             : product};
}

Values readBias(const Layer& layer) { return {layer.bottom() + alignedFactor(layer)}; }

Values readDropout(const Layer& layer) {
  if (layer.parameters.flag("scale_train", true)) return {layer.bottom()};
  return {layer.bottom() * (1 - layer.parameters.real("dropout_ratio", 0.5))};
}

// The first two blobs hold the means and the variances, each times `weight`.
Expr normalizedByBlobs(const Layer& layer, double epsilon, double weight) {
  const double share = weight == 0 ? 0 : 1 / weight;
  const Expr factor = (perChannel(layer, 1) * share + epsilon).unary(Unary::Rsqrt);
  return layer.bottom() * factor + perChannel(layer, 0) * factor * -share;
}

Expr normalizedByBatch(const Expr& x, double epsilon) {
  Ints axes = sequence(0, x->rank());
  std::erase(axes, 1);
  return x.apply(Normalize{Normalize::Standard, axes, epsilon});
}

// The third blob is the weight. NVIDIA's branch ignores it, and adds a scale and a bias.
Values readBatchNorm(const Layer& layer) {
  const bool isNvidias = layer.blobs.size() > 3;
  const double epsilon = std::max(layer.parameters.real("eps", 1e-5), isNvidias ? 1e-5 : 0);
  const bool usesBlobs = layer.parameters.flag("use_global_stats", true);
  const double weight = usesBlobs || !layer.blobs.empty() ? layer.blob(2, {})->constant()->reals()[0] : 0;
  const Expr y = usesBlobs ? normalizedByBlobs(layer, epsilon, isNvidias ? 1 : weight)
                           : normalizedByBatch(layer.bottom(), epsilon);
  return {isNvidias ? y * perChannel(layer, 3) + perChannel(layer, 4) : y};
}

// Epsilon is added to the deviation, not to the variance.
Values readMeanVarianceNorm(const Layer& layer) {
  const Expr x = layer.bottom();
  const Ints axes = sequence(layer.parameters.flag("across_channels") ? 1 : 2, x->rank());
  const Expr centred = x - x.reduce(Reduce::Mean, axes);
  if (!layer.parameters.flag("normalize_variance", true)) return {centred};
  return {centred /
          ((centred * centred).reduce(Reduce::Mean, axes).unary(Unary::Sqrt) + layer.parameters.real("eps", 1e-9))};
}

Values readNormalize(const Layer& layer) {
  const Expr x = layer.bottom();
  const Ints axes = sequence(1, layer.parameters.flag("across_spatial", true) ? x->rank() : 2);
  const Expr length = ((x * x).reduce(Reduce::Sum, axes) + layer.parameters.real("eps", 1e-10)).unary(Unary::Sqrt);
  return {x / length * perChannel(layer, 0, layer.parameters.flag("channel_shared", true))};
}

Values readSoftmax(const Layer& layer) { return {layer.bottom().apply(Softmax{layer.axis(1)})}; }

}  // namespace

std::vector<LayerType> elementwiseLayers() {
  return {{"AbsVal", "", readUnary<Unary::Abs>},
          {"BatchNorm", "batch_norm_param", readBatchNorm},
          {"Bias", "bias_param", readBias},
          {"BNLL", "", readUnary<Unary::Softplus>},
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
          {"Sigmoid", "", readUnary<Unary::Sigmoid>},
          {"Softmax", "softmax_param", readSoftmax},
          {"Swish", "swish_param", readSwish},
          {"TanH", "", readUnary<Unary::Tanh>},
          {"Threshold", "threshold_param", readThreshold}};
}

}  // namespace ferry::caffe
