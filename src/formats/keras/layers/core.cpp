// Products with weights, embeddings, and the layers that do nothing at inference.
#include "base/error.h"
#include "formats/keras/layers/table.h"
#include "ops/einsum.h"
#include "ops/indexing.h"
#include "ops/linear.h"

namespace ferry::keras {
namespace {

Expr dense(const Reading& n) {
  const Expr x = n.floats();
  const int64_t units = n.integer("units");
  Values weights{n.weight("kernel", {x->dim(-1), units}).transpose({1, 0})};
  if (n.hasWeight("bias")) weights.push_back(n.weight("bias", {units}));
  return activated(n, x.apply(Dense(), weights));
}

// The bias is stored in a shape that broadcasts.
Expr einsumDense(const Reading& n) {
  n.attributes.excuse("output_shape bias_axes");
  const Expr product = n.floats().apply(Einsum{n.string("equation")}, {n.weight("kernel")});
  return activated(n, n.hasWeight("bias") ? product + n.weight("bias") : product);
}

Expr embedding(const Reading& n) {
  n.attributes.excuse("mask_zero");
  const Expr ids = n.x();
  const Expr table = n.weight("embeddings", {n.integer("input_dim"), n.integer("output_dim")});
  return table.apply(Gather(), {ids->dtype() == DType::Int64 ? ids : ids.cast(DType::Int32)});
}

Value* maskOfEmbedding(const Reading& n) { return n.x().binary(Binary::NotEqual, 0.0); }

// In reverse it gives a score for each token.
Expr reversibleEmbedding(const Reading& n) {
  n.attributes.excuse("tie_weights reverse_dtype logit_soft_cap");
  if (!n.flag("reverse")) return embedding(n);
  n.attributes.excuse("input_dim output_dim mask_zero");
  if (n.layer.flag("mask_zero")) unsupported("it has mask_zero, and is called in reverse");
  const bool isTied = !n.hasWeight("reverse_embeddings");
  const Expr table = isTied ? n.weight("embeddings") : n.weight("reverse_embeddings").transpose({1, 0});
  const Expr scores = n.floats().apply(Dense(), {table});
  const double cap = n.real("logit_soft_cap", 0);
  return cap == 0 ? scores : (scores / cap).unary(Unary::Tanh) * cap;
}

// These two are from keras.applications: ConvNeXt's, and InceptionResNetV2's.
Expr layerScale(const Reading& n) {
  n.attributes.excuse("init_values");
  return n.floats() * n.weight("gamma", {n.integer("projection_dim")});
}

Expr scaledResidual(const Reading& n) {
  const Values inputs = n.tensors("x");
  if (inputs.size() != 2) invalid("it has ", inputs.size(), " inputs");
  return Expr(n.b, inputs[0]) + Expr(n.b, inputs[1]) * n.real("scale");
}

Expr stepsWithData(const Reading& n, bool keepsAxis) {
  const Json* value = n.layer.find("mask_value");
  n.attributes.excuse("mask_value");
  return n.x().binary(Binary::NotEqual, value ? value->real() : 0).reduce(Reduce::Any, {-1}, keepsAxis);
}

Expr masking(const Reading& n) { return stepsWithData(n, true).select(n.x(), n.x().like(0)); }
Value* maskOfMasking(const Reading& n) { return stepsWithData(n, false); }

Values identity(const Reading& n) {
  n.attributes.excuseAll();
  return n.tensors("x");
}

Values noise(const Reading& n) {
  refuseTraining(n);
  return identity(n);
}

constexpr WeightRow kernelAndBias[] = {{"kernel"}, {"bias", usesBias}};
constexpr WeightRow einsumWeights[] = {{"kernel"},
                                       {"bias", [](const Layer& layer) { return layer.find("bias_axes") != nullptr; }}};
constexpr WeightRow embeddings[] = {{"embeddings"}};
constexpr WeightRow reversibleWeights[] = {
    {"embeddings"}, {"reverse_embeddings", [](const Layer& layer) { return !layer.flag("tie_weights", true); }}};
constexpr WeightRow gamma[] = {{"gamma"}};

constexpr Row rows[] = {
    {.names = "Dense", .read = dense, .weights = kernelAndBias, .masks = MaskRule::Keeps},
    {.names = "EinsumDense", .read = einsumDense, .weights = einsumWeights},
    {.names = "Embedding",
     .read = embedding,
     .weights = embeddings,
     .masks = MaskRule::Makes,
     .makeMask = maskOfEmbedding},
    {.names = "ReversibleEmbedding",
     .read = reversibleEmbedding,
     .weights = reversibleWeights,
     .masks = MaskRule::Makes,
     .makeMask = maskOfEmbedding},
    {.names = "LayerScale", .read = layerScale, .weights = gamma},
    {"CustomScaleLayer", scaledResidual},
    {.names = "StochasticDepth", .read = noise, .parameters = "training", .masks = MaskRule::IsIdentity},
    {.names = "Masking", .read = masking, .masks = MaskRule::Makes, .makeMask = maskOfMasking},
    {.names = "Identity", .read = identity, .masks = MaskRule::KeepsInKeras3},
    {.names = "ActivityRegularization", .read = identity, .masks = MaskRule::IsIdentity},
    {.names = "Dropout SpatialDropout1D SpatialDropout2D SpatialDropout3D AlphaDropout GaussianDropout GaussianNoise",
     .read = noise,
     .parameters = "training",
     .masks = MaskRule::IsIdentity},
};

}  // namespace

Rows coreRows() { return rows; }

}  // namespace ferry::keras
