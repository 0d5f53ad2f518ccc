// Attention with several heads and projections of its own, and Luong's and Bahdanau's without.
#include "ops/formulas/attention.h"

#include <algorithm>

#include "base/error.h"
#include "formats/keras/layers/table.h"
#include "ops/checks/layers.h"
#include "ops/linear.h"
#include "ops/normalization.h"

namespace ferry::keras {
namespace {

// The conjunction of the masks so far, each [batch, queries, keys] or a shape that broadcasts to it.
struct Allowed {
  void require(const Expr& mask) { all = all ? all->binary(Binary::And, mask) : mask; }

  std::optional<Expr> all;
};

Expr inputNamed(const Reading& n, std::string_view name) {
  return name == "x" ? n.floats() : n.tensor(name).cast(n.dtype());
}

std::string_view keysName(const Reading& n) { return n.find("key") ? "key" : "value"; }

// `inputAxes` of the kernel's leading axes make up the features, and the rest the result's last axis.
Expr projected(const Reading& n, const Expr& x, std::string_view owner, int64_t inputAxes = 1) {
  const Expr kernel = n.weight("kernel", owner);
  if (kernel->rank() < 2) invalid("its kernel has the shape ", kernel->shape());
  const Dim features = elementCount(part(kernel->shape(), 0, inputAxes));
  Values weights{kernel.reshape({features, -1}).transpose({1, 0})};
  if (n.hasWeight("bias", owner)) weights.push_back(n.weight("bias", owner).reshape({weights[0]->dim(0)}));
  return x.apply(Dense(), weights);
}

// The axes of an input of any rank as [batch, positions, features].
class Arrangement {
 public:
  Arrangement(const Reading& n, int64_t rank) {
    if (rank < 3) invalid("its queries have ", rank, " axes");
    attended_ = resolveAxes(n.ints("attention_axes", sequence(1, rank - 1)), rank);
    if (contains(attended_, rank - 1)) invalid("it attends along the features");
    batch_ = sequence(0, rank - 1);
    std::erase_if(batch_, [&](int64_t axis) { return contains(attended_, axis); });
    order_ = joined(joined(batch_, attended_), Ints{rank - 1});
  }

  Shape batchOf(const Expr& x) const { return permuted(x->shape(), batch_); }
  Shape positionsOf(const Expr& x) const { return permuted(x->shape(), attended_); }

  Expr flattened(const Expr& x) const {
    checkRank("input", x->type(), std::ssize(order_));
    return x.transpose(order_).reshape({elementCount(batchOf(x)), elementCount(positionsOf(x)), x->dim(-1)});
  }

  Expr restored(const Expr& y, const Expr& like) const {
    const Shape batch = batch_.size() == 1 ? Shape{y->dim(0)} : batchOf(like);
    return y.reshape(joined(joined(batch, positionsOf(like)), {y->dim(2)})).transpose(inverse(order_));
  }

 private:
  Ints attended_;
  Ints batch_;
  Ints order_;
};

// Keras 3 may name a mask in the call. From 3.8 on it ignores that for the queries, but in grouped attention.
Value* maskOf(const Reading& n, std::string_view input, std::string_view keyword) {
  const bool mayIgnore = input == "x" && n.layer.op == "MultiHeadAttention";
  if (n.find(keyword) && !(mayIgnore && n.version.isAtLeast(3, 8))) return n.tensor(keyword).cast(DType::Bool);
  if (!n.version.isAtLeast(2, 10) || !n.find(input)) return nullptr;
  return input == "x" ? n.mask() : n.maskOn(n.argument(input));
}

// As [batch, heads, queries, keys].
std::optional<Expr> allowedPairs(const Reading& n, const Dim& queries, const Dim& keys) {
  Allowed allowed;
  const auto require = [&](const Expr& mask) { allowed.require(mask->rank() == 3 ? mask.unsqueeze({1}) : mask); };
  if (Value* mask = maskOf(n, "x", "query_mask")) require(Expr(n.b, mask).unsqueeze({-1}));
  if (Value* mask = maskOf(n, "value", "value_mask")) require(Expr(n.b, mask).unsqueeze({-2}));
  if (Value* mask = maskOf(n, "key", "key_mask")) require(Expr(n.b, mask).unsqueeze({-2}));
  if (n.flag("use_causal_mask")) require(causalMask(n.b, queries, keys));
  if (n.has("sliding_window")) {
    const Expr distance = (iota(n.b, queries).unsqueeze({1}) - iota(n.b, keys)).unary(Unary::Abs);
    require(distance.binary(Binary::Less, n.real("sliding_window")));
  }
  if (n.find("attention_mask")) require(n.tensor("attention_mask").cast(DType::Bool));
  return allowed.all;
}

// Without dropout or scores to give, Keras 3 takes another path, on which a query without keys is not zeroed.
Expr probabilitiesOf(const Reading& n, const Expr& scores, const std::optional<Expr>& allowed) {
  const bool hasDropout = n.layer.find("dropout") && n.layer.find("dropout")->real() > 0;
  if (hasDropout) refuseTraining(n);
  const bool givesScores = n.flag("return_attention_scores");
  if (allowed && !hasDropout && !givesScores) return withoutMasked(scores, *allowed).apply(Softmax{3});
  return maskedSoftmax(n, scores, allowed ? *allowed : static_cast<Value*>(nullptr), {3});
}

Values multiHead(const Reading& n) {
  n.attributes.excuse(
      "key_dim value_dim head_dim output_shape query_shape key_shape value_shape use_gate flash_attention "
      "softmax_robust_masking");
  const Expr query = inputNamed(n, "x");
  const Expr key = inputNamed(n, keysName(n));
  const Arrangement arrangement(n, query->rank());
  const int64_t heads = n.integer(n.has("num_heads") ? "num_heads" : "num_query_heads");
  const int64_t sharedHeads = n.integer("num_key_value_heads", heads);
  const Expr flat = arrangement.flattened(query);
  const Expr queries = splitHeads(projected(n, flat, "query_dense"), heads);
  const Expr keys = splitHeads(projected(n, arrangement.flattened(key), "key_dense"), sharedHeads);
  const Expr values =
      splitHeads(projected(n, arrangement.flattened(inputNamed(n, "value")), "value_dense"), sharedHeads);

  const std::optional<Expr> allowed = allowedPairs(n, queries->dim(2), keys->dim(2));
  if (allowed && (query->rank() != 3 || (*allowed)->rank() > 4)) unsupported("it has a mask and more than 3 axes");
  const Expr scale = sizeScalar(n.b, queries->dim(3), queries->dtype()).unary(Unary::Rsqrt);
  const Expr probabilities = probabilitiesOf(n, groupedProduct(queries * scale, keys, true), allowed);
  Expr mixed = mergeHeads(groupedProduct(probabilities, values, false));
  if (n.hasWeight("kernel", "gate_dense")) mixed = mixed * projected(n, flat, "gate_dense").unary(Unary::Sigmoid);

  const Expr output = arrangement.restored(projected(n, mixed, "output_dense", 2), query);
  const Shape features = n.weight("kernel", "output_dense")->shape();
  Values results{
      output.reshape(joined(part(output->shape(), 0, output->rank() - 1), part(features, 2, std::ssize(features))))};
  const Shape pairs = joined(arrangement.positionsOf(query), arrangement.positionsOf(key));
  if (n.outputCount > 1)
    results.push_back(query->rank() == 3
                          ? probabilities
                          : probabilities.reshape(joined(joined(arrangement.batchOf(query), {heads}), pairs)));
  return results;
}

bool concatenates(const Layer& layer) { return layer.says("score_mode", "concat"); }

// The variant is true for Bahdanau's.
Expr scoresOf(const Reading& n, const Expr& query, const Expr& key) {
  n.attributes.excuse("use_scale");
  const bool isConcatenated = n.choice<bool>("score_mode", {"dot", "concat"});
  const auto scaled = [&](const Expr& x) { return n.hasWeight("scale") ? x * n.weight("scale") : x; };
  if (!isConcatenated && !n.variant<bool>()) return scaled(query.apply(MatMul{.transposeB = true}, {key}));
  const Expr sums = query.unsqueeze({-2}) + key.unsqueeze({-3});
  if (n.variant<bool>()) return scaled(sums.unary(Unary::Tanh)).reduce(Reduce::Sum, {-1}, false);
  return scaled(sums).unary(Unary::Tanh).reduce(Reduce::Sum, {-1}, false) * n.weight("concat_score_weight");
}

// Its inputs are the queries, the values and perhaps the keys.
Values singleHead(const Reading& n) {
  if (n.layer.find("dropout") && n.layer.find("dropout")->real() > 0) refuseTraining(n);
  n.attributes.excuse("return_attention_scores");
  const Values inputs = n.tensors("x");
  if (inputs.size() != 2 && inputs.size() != 3) invalid("it has ", inputs.size(), " inputs");
  const Expr scores = scoresOf(n, {n.b, inputs[0]}, {n.b, inputs.back()});
  Allowed allowed;
  if (Value* mask = n.mask(1)) allowed.require(Expr(n.b, mask).unsqueeze({-2}));
  const bool isCausal = n.flag("causal");
  if (n.flag("use_causal_mask") || isCausal) allowed.require(causalMask(n.b, scores->dim(-2), scores->dim(-1)));
  const Expr weights = (allowed.all ? withoutMasked(scores, *allowed.all) : scores).apply(Softmax{scores->rank() - 1});
  const Expr output = weights.apply(MatMul(), {inputs[1]});
  return {n.mask(0) ? output * Expr(n.b, n.mask(0)).cast(output->dtype()).unsqueeze({-1}) : output, weights};
}

bool hasGate(const Layer& layer) { return layer.flag("use_gate"); }
bool hasGateBias(const Layer& layer) { return hasGate(layer) && usesBias(layer); }
bool usesScale(const Layer& layer) { return layer.flag("use_scale"); }

constexpr WeightRow projections[] = {
    {"kernel", nullptr, "query_dense"}, {"bias", usesBias, "query_dense"}, {"kernel", nullptr, "key_dense"},
    {"bias", usesBias, "key_dense"},    {"kernel", hasGate, "gate_dense"}, {"bias", hasGateBias, "gate_dense"},
    {"kernel", nullptr, "value_dense"}, {"bias", usesBias, "value_dense"}, {"kernel", nullptr, "output_dense"},
    {"bias", usesBias, "output_dense"},
};
constexpr WeightRow scales[] = {{"scale", usesScale}, {"concat_score_weight", concatenates}};

constexpr Row rows[] = {
    {.names = "MultiHeadAttention GroupedQueryAttention",
     .read = multiHead,
     .parameters = "value key query_mask value_mask key_mask attention_mask",
     .weights = projections,
     .masks = MaskRule::Attends,
     .readsMasks = true},
    {.names = "Attention",
     .read = singleHead,
     .parameters = "mask",
     .weights = scales,
     .masks = MaskRule::Keeps,
     .readsMasks = true},
    {.names = "AdditiveAttention",
     .read = singleHead,
     .variant = 1,
     .parameters = "mask",
     .weights = scales,
     .masks = MaskRule::Keeps,
     .readsMasks = true},
};

}  // namespace

Rows attentionRows() { return rows; }

}  // namespace ferry::keras
