// Activation functions: by name in a layer's settings, as layers, and as operations.
#include "base/error.h"
#include "base/words.h"
#include "formats/keras/layers/table.h"
#include "ops/formulas/short_formulas.h"
#include "ops/normalization.h"

namespace ferry::keras {
namespace {

Expr zeroUnless(const Expr& condition, const Expr& x) { return condition.select(x, x.like(0)); }

Expr relu(const Reading& n, const Expr& x) {
  const double slope = n.real("negative_slope", 0);
  const double threshold = n.real("threshold", 0);
  const double most = n.real("max_value", Clamp::unbounded);
  if (slope != 0 && threshold == 0 && most == Clamp::unbounded) return x.apply(LeakyRelu{slope});
  Expr above = threshold == 0 ? x.clip({0, most}) : zeroUnless(x.binary(Binary::Greater, threshold), x);
  if (threshold != 0 && most != Clamp::unbounded) above = above.clip({0, most});
  return slope == 0 ? above : above + (x - threshold).clip({.max = 0}) * slope;
}

Expr hardSigmoid(const Reading& n, const Expr& x) {
  return n.version.isAtLeast(3) ? x.unary(Unary::HardSigmoid) : (x * 0.2 + 0.5).clip({0, 1});
}

Expr gelu(const Reading& n, const Expr& x) {
  if (!n.version.isAtLeast(2, 4) && n.version.family != Version::Family::JavaScript)
    unsupported("its gelu is a custom function, since that Keras had none, and may be either of the two forms");
  return x.unary(n.flag("approximate") ? Unary::GeluTanh : Unary::Gelu);
}

Expr glu(const Reading& n, const Expr& x) {
  const int64_t axis = n.axis("axis", x->rank(), -1);
  const Dim half = floorDiv(x->dim(axis), 2);
  return x.narrow(axis, 0, half) * x.narrow(axis, half, half).unary(Unary::Sigmoid);
}

Expr softShrink(const Reading& n, const Expr& x) {
  const double threshold = n.real("threshold", 0.5);
  return x - x.clip({-threshold, threshold});
}

Expr hardShrink(const Reading& n, const Expr& x) {
  return zeroUnless(x.unary(Unary::Abs).binary(Binary::Greater, n.real("threshold", 0.5)), x);
}

Expr sparsePlus(const Reading& /*n*/, const Expr& x) {
  return (x.clip({-1, 1}) + 1).unary(Unary::Square) / 4 + (x - 1).clip(Clamp::relu());
}

// Keras 3's operation takes None for all axes.
Ints softmaxAxes(const Reading& n, const Expr& x) {
  const Ints fallback = n.layer.isKerasOp() ? sequence(0, x->rank()) : Ints{-1};
  return resolveAxes(n.ints("axis", fallback), x->rank());
}

Expr softmaxOver(const Expr& x, const Ints& axes, bool isLog) {
  if (axes.size() == 1) return x.apply(Softmax{axes[0], isLog});
  const Expr logs = x - logSumExp(x, axes, true);
  return isLog ? logs : logs.unary(Unary::Exp);
}

template <Unary::Kind Kind>
Expr unary(const Reading& /*n*/, const Expr& x) {
  return x.unary(Kind);
}

// Each takes its parameters from the call, where that has them.
struct Function {
  std::string_view names;
  Expr (*apply)(const Reading&, const Expr&);
};

constexpr Function functions[] = {
    {"linear", [](const Reading&, const Expr& x) { return x; }},
    {"relu", relu},
    {"relu6", [](const Reading&, const Expr& x) { return x.clip(Clamp::relu6()); }},
    {"leaky_relu", [](const Reading& n, const Expr& x) { return x.apply(LeakyRelu{n.real("negative_slope", 0.2)}); }},
    {"sigmoid", unary<Unary::Sigmoid>},
    {"tanh", unary<Unary::Tanh>},
    {"exponential", unary<Unary::Exp>},
    {"softplus", unary<Unary::Softplus>},
    {"silu swish", unary<Unary::Swish>},
    {"hard_silu hard_swish", unary<Unary::HardSwish>},
    {"mish", unary<Unary::Mish>},
    {"gelu", gelu},
    {"gelu_new", unary<Unary::GeluTanh>},
    {"hard_sigmoid", hardSigmoid},
    {"elu", [](const Reading& n, const Expr& x) { return elu(x, n.real("alpha", 1)); }},
    {"selu", [](const Reading& n, const Expr& x) { return n.tensorflow("Selu", x); }},
    {"softsign", [](const Reading&, const Expr& x) { return x / (x.unary(Unary::Abs) + 1); }},
    {"celu", [](const Reading& n, const Expr& x) { return celu(x, n.real("alpha", 1)); }},
    {"glu", glu},
    {"softmax softmax_v2", [](const Reading& n, const Expr& x) { return softmaxOver(x, softmaxAxes(n, x), false); }},
    {"log_softmax log_softmax_v2",
     [](const Reading& n, const Expr& x) { return softmaxOver(x, softmaxAxes(n, x), true); }},
    {"log_sigmoid", [](const Reading&, const Expr& x) { return -(-x).unary(Unary::Softplus); }},
    {"hard_tanh", [](const Reading&, const Expr& x) { return x.clip({-1, 1}); }},
    {"tanh_shrink", [](const Reading&, const Expr& x) { return x - x.unary(Unary::Tanh); }},
    {"soft_shrink", softShrink},
    {"hard_shrink", hardShrink},
    {"squareplus",
     [](const Reading& n, const Expr& x) { return (x + (x * x + n.real("b", 4)).unary(Unary::Sqrt)) / 2; }},
    {"sparse_plus", sparsePlus},
    {"sparse_sigmoid", [](const Reading&, const Expr& x) { return (x * 0.5 + 0.5).clip({0, 1}); }},
};

Expr applied(const Reading& n, std::string_view name, const Expr& x) {
  for (const Function& function : functions)
    if (hasWord(function.names, name)) return function.apply(n, x);
  unsupported("its activation ", name, " is a custom function, or one that we do not know");
}

// As in Dense(8, activation=LeakyReLU(0.1)).
Expr throughLayer(const Reading& n, const Json& entry, const Expr& x) {
  if (entry["config"].kind == Json::String)
    unsupported("its activation ", entry["config"].raw, " is a custom function");
  const Layer layer = parseLayer(entry, n.version);
  if (!layer.row || !hasWord("Activation ELU LeakyReLU ReLU Softmax ThresholdedReLU", layer.op))
    unsupported("its activation is a ", layer.className);
  const Arguments arguments = joined(Arguments{{.kind = Argument::Tensor, .name = "x"}}, settingsOf(layer));
  const NodeAttributes attributes = attributesOf(arguments);
  const Values inputs{x};
  const Translation translation{x.builder(), n.translation.importer, inputs, attributes, 1};
  const Values results = respell(layer.row->read, Reading(translation, layer, arguments, n.version));
  attributes.refuseUnread();
  return {x.builder(), results[0]};
}

Expr activation(const Reading& n) { return activated(n, n.x()); }
Expr namedFunction(const Reading& n) { return applied(n, n.layer.row->function, n.floats()); }
Expr leakyRelu(const Reading& n) { return n.floats().apply(LeakyRelu{n.real("negative_slope", n.real("alpha", 0.3))}); }

Expr thresholdedRelu(const Reading& n) {
  return zeroUnless(n.floats().binary(Binary::Greater, n.real("theta", 1)), n.floats());
}

Expr prelu(const Reading& n) {
  n.attributes.excuse("shared_axes");
  return n.floats().binary(Binary::PRelu, n.weight("alpha"));
}

Expr softmaxLayer(const Reading& n) {
  n.attributes.excuse("robust_masking");
  const Expr x = n.floats();
  return maskedSoftmax(n, x, n.version.isAtLeast(2, 4) ? n.mask() : nullptr, softmaxAxes(n, x));
}

constexpr Row layer(std::string_view names, Respeller<Reading> read, std::string_view function = "") {
  return {.names = names, .read = read, .masks = MaskRule::Keeps, .function = function};
}

constexpr Row operation(std::string_view names, std::string_view function, std::string_view parameters = "") {
  return {.names = names, .read = namedFunction, .parameters = parameters, .function = function};
}

constexpr WeightRow slopes[] = {{"alpha"}};

constexpr Row rows[] = {
    layer("Activation", activation),
    layer("ReLU", namedFunction, "relu"),
    layer("ELU", namedFunction, "elu"),
    layer("LeakyReLU", leakyRelu),
    layer("ThresholdedReLU", thresholdedRelu),
    {.names = "PReLU", .read = prelu, .weights = slopes, .masks = MaskRule::Keeps},
    {.names = "Softmax", .read = softmaxLayer, .parameters = "mask", .masks = MaskRule::Keeps, .readsMasks = true},
    operation("tf.relu ops.Relu ops.ReLU", "relu"),
    operation("tf.relu6 ops.Relu6", "relu6"),
    operation("tf.leaky_relu ops.LeakyRelu", "leaky_relu", "negative_slope|alpha"),
    operation("tf.sigmoid ops.Sigmoid", "sigmoid"),
    operation("tf.softplus ops.Softplus", "softplus"),
    operation("tf.softsign ops.Softsign", "softsign"),
    operation("tf.silu ops.Silu", "silu"),
    operation("tf.elu ops.Elu", "elu"),
    operation("tf.selu ops.Selu", "selu"),
    operation("tf.gelu ops.Gelu", "gelu"),
    operation("tf.softmax ops.Softmax", "softmax"),
    operation("tf.log_softmax ops.LogSoftmax", "log_softmax"),
    operation("tf.log_sigmoid ops.LogSigmoid", "log_sigmoid"),
    operation("ops.HardSigmoid", "hard_sigmoid"),
    operation("ops.HardSilu", "hard_silu"),
    operation("ops.HardTanh", "hard_tanh"),
    operation("ops.Celu", "celu"),
    operation("ops.Glu", "glu"),
    operation("ops.SoftShrink", "soft_shrink"),
    operation("ops.HardShrink", "hard_shrink"),
    operation("ops.TanhShrink", "tanh_shrink"),
    operation("ops.Squareplus", "squareplus"),
    operation("ops.SparsePlus", "sparse_plus"),
    operation("ops.SparseSigmoid", "sparse_sigmoid"),
};

}  // namespace

std::string activationName(const Reading& n, std::string_view setting, std::string_view fallback) {
  const Argument* given = n.find(setting);
  if (!given || given->kind != Argument::Object) return n.string(setting, fallback);
  const Json& entry = *given->json;
  const Json* module = entry.find("module");
  const bool isStock = module && (module->raw.starts_with("keras.") || module->raw.starts_with("tensorflow."));
  return isStock && entry["config"].kind == Json::String ? entry["config"].string() : "";
}

Expr activated(const Reading& n, const Expr& x, std::string_view setting, std::string_view fallback) {
  const std::string name = activationName(n, setting, fallback);
  const Argument* given = n.find(setting);
  return name.empty() && given && given->kind == Argument::Object ? throughLayer(n, *given->json, x)
                                                                  : applied(n, name, x);
}

// A row that is masked whole gives equal weights, and from Keras 3.10 on zeros.
Expr maskedSoftmax(const Reading& n, const Expr& x, Value* mask, const Ints& axes) {
  if (!mask) return softmaxOver(x, axes, false);
  const Expr keeps(n.b, mask);
  const Expr weights = softmaxOver(withoutMasked(x, keeps), axes, false);
  return n.version.isAtLeast(3, 10) ? weights * keeps.cast(x->dtype()) : weights;
}

Expr withoutMasked(const Expr& scores, const Expr& keeps) {
  constexpr double keptOut = -1e9;
  return scores + keeps.select(scores.like(0), scores.like(keptOut));
}

Rows activationRows() { return rows; }

}  // namespace ferry::keras
