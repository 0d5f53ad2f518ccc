// The ops into which ONNX Runtime's optimiser joins several standard ones.
#include "formats/onnx/read/quantization.h"
#include "ops/indexing.h"
#include "ops/normalization.h"

namespace ferry::onnx {
namespace {

constexpr double defaultEpsilon = 1e-12;

Expr activated(const Reading& n, const Expr& x, const std::vector<double>& parameters) {
  const std::string name = n.string("activation");
  if (name.empty()) return x;
  if (name == "Relu" || name == "Sigmoid" || name == "Tanh" || name == "Softplus" || name == "Softsign" ||
      name == "HardSwish")
    return respellAs(name, n, {x});
  if (name == "LeakyRelu" && !parameters.empty()) return x.apply(LeakyRelu{parameters[0]});
  if (name == "Clip" && parameters.size() == 2) return x.clip({parameters[0], parameters[1]});
  if (name == "HardSigmoid" && parameters.size() == 2) return (x * parameters[0] + parameters[1]).clip({0, 1});
  unsupported("we do not know the activation ", name, " with the parameters ", parameters);
}

Expr plusInput(const Reading& n, const Expr& x, size_t index) { return n.hasData(index) ? x + n[index] : x; }

Expr conv(const Reading& n) {
  return activated(n, plusInput(n, respellAs("Conv", n, n.inputs()), 3), n.reals("activation_params"));
}

Expr gemm(const Reading& n) {
  std::vector<double> parameters;
  for (const std::string_view name : {"activation_alpha", "activation_beta"})
    if (n.has(name)) parameters.push_back(n.real(name));
  return activated(n, respellAs("Gemm", n, n.inputs()), parameters);
}

Expr matMul(const Reading& n) {
  const auto operand = [&](size_t index, std::string_view suffix) {
    Expr x = n[index];
    const int64_t rank = x->rank();
    if (rank < 2) return x;
    if (n.flag(text("transBatch", suffix))) x = x.transpose(movingAxis(rank, 0, rank - 2));
    return n.flag(text("trans", suffix)) ? x.transpose(movingAxis(rank, rank - 1, rank - 2)) : x;
  };
  return respellAs("MatMul", n, {operand(0, "A"), operand(1, "B")}) * n.real("alpha", 1);
}

Expr normalized(const Reading& n, const Expr& x, Normalize::Kind kind, const Values& scaleAndBias) {
  return x.apply(Normalize{kind, {x->rank() - 1}, n.real("epsilon", defaultEpsilon)}, scaleAndBias);
}

// The second and third outputs are statistics for training.
Values skipNorm(const Reading& n) {
  const auto kind = n.variant<Normalize::Kind>();
  const bool isStandard = kind == Normalize::Standard;
  const Expr sum = plusInput(n, n[0] + n[1], isStandard ? 4 : 3);
  return {normalized(n, sum, kind, isStandard && n.hasData(3) ? Values{n[2], n[3]} : Values{n[2]}), nullptr, nullptr,
          sum};
}

Values embedNorm(const Reading& n) {
  const Expr positions = n.hasData(8) ? n[8] : iota(n.b, n[0]->dim(1));
  Expr sum = n[2].apply(Gather(), {n[0]}) + n[3].apply(Gather(), {positions});
  if (n.hasData(1)) sum = sum + n[4].apply(Gather(), {n[1]});
  const Expr lengths = n.hasData(7) ? n[7].binary(Binary::Equal, 1).cast(DType::Int32).reduce(Reduce::Sum, {1}, false)
                                    : filled(n.b, {n[0]->dim(0)}, 0, DType::Int32);
  return {normalized(n, sum, Normalize::Standard, {n[5], n[6]}), lengths, sum};
}

// The three tables, the scale and the bias are integers. Their scales and then their zero points follow the mask.
Values quantizedEmbedNorm(const Reading& n) {
  constexpr size_t firstQuantized = 2;
  constexpr size_t count = 5;
  constexpr size_t firstScale = 8;
  Values operands = n.inputs();
  operands.resize(firstScale);
  for (size_t i = 0; i < count; ++i)
    if (n.hasData(firstQuantized + i))
      operands[firstQuantized + i] = dequantized(n[firstQuantized + i], {n[firstScale + i], n[firstScale + count + i]});
  return embedNorm(n.with(operands));
}

}  // namespace

Respellings fusedRespellings() {
  static const Respelling rows[] = {
      {"com.microsoft.BiasGelu", [](const Reading& n) { return (n[0] + n[1]).unary(Unary::Gelu); }},
      {"com.microsoft.EmbedLayerNormalization", embedNorm},
      {"com.microsoft.FastGelu", [](const Reading& n) { return plusInput(n, n[0], 1).unary(Unary::GeluTanh); }},
      {"com.microsoft.FusedConv", conv, Keep::Never},
      {"com.microsoft.FusedGemm", gemm, Keep::Never},
      {"com.microsoft.FusedMatMul", matMul},
      {"com.microsoft.QEmbedLayerNormalization", quantizedEmbedNorm, Keep::Always},
      {"com.microsoft.SkipLayerNormalization", skipNorm, Normalize::Standard},
      {"com.microsoft.SkipSimplifiedLayerNormalization", skipNorm, Normalize::Rms},
      {"com.microsoft.TransposeMatMul", matMul},
  };
  return rows;
}

}  // namespace ferry::onnx
