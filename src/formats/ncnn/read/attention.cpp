// Attention and its rotary embedding. With int8 weights, we compute in floats.
#include "ops/formulas/attention.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "formats/ncnn/read/reading.h"
#include "ops/linear.h"

namespace ferry::ncnn {
namespace {

constexpr std::string_view projections[][2] = {
    {"query_weights", "query_bias"}, {"key_weights", "key_bias"}, {"value_weights", "value_bias"}, {"weights", "bias"}};

void loadAttention(Loading& n) {
  const bool isInt8 = n.hasInt8Weights();
  const int64_t width = n.count("embed_dim");
  const int64_t features = n.remainingSize({width});
  const std::array<Ints, 4> shapes{
      {{width, features}, {width, n.count("kdim", width)}, {width, n.count("vdim", width)}, {features, width}}};
  for (size_t i = 0; i < shapes.size(); ++i) {
    n.tagged(projections[i][0], shapes.at(i));
    n.bare(projections[i][1], {shapes.at(i)[0]});
  }
  for (size_t i = 0; isInt8 && i < shapes.size(); ++i) n.scalesOf(projections[i][0], i + 1 < shapes.size() ? width : 1);
}

// The last operand before any mask also serves as those that are left out.
Expr multiHeadAttention(const Reading& n) {
  n.refuseFlags({"kv_cache"});
  Values given = n.sameBatch();
  AttentionOptions options;
  if (n.has("scale")) options.scale = n.real("scale");
  if (n.flag("attn_mask") && !given.empty()) {
    options.masks = {withRank(n[given.size() - 1], 4)};
    given.pop_back();
  }
  if (given.empty() || given.size() > 3) invalid("it has ", n.inputCount(), " inputs");
  const auto projected = [&](size_t index, const Expr& x) {
    return x.apply(Dense(), {n.array(projections[index][0]), n.array(projections[index][1])});
  };
  const auto heads = [&](size_t index) {
    const Expr x = withRank({n.b, given[std::min(index, given.size() - 1)]}, 3);
    return splitHeads(projected(index, x), n.within("num_heads", 1, INT32_MAX));
  };
  return projected(3, mergeHeads({n.b, attend(heads(0), heads(1), heads(2), options).output}));
}

Values scaledDotProductAttention(const Reading& n) {
  n.attributes.excuse("int8_scale_term");
  AttentionOptions options;
  if (const double scale = n.real("scale", 0); scale != 0) options.scale = scale;
  if (n.flag("attn_mask")) options.masks = {withRank(n[3], 4)};
  const auto withPast = [&](size_t slot) {
    const Expr x = withRank(n[slot], 4);
    return n.flag("kv_cache") ? concat(n.b, {withRank(n[slot + 2 + options.masks.size()], 4), x}, 2) : x;
  };
  const Expr keys = withPast(1);
  const Expr values = withPast(2);
  return {attend(withRank(n[0], 4), keys, values, options).output, keys, values};
}

Expr rotaryEmbed(const Reading& n) {
  const Expr x = withRank(n[0], 4);
  const auto table = [&](size_t slot) {
    return withRank(n[slot], 4).slice({{1, 0, 1}, {2, 0, x->dim(2)}, {3, 0, floorDiv(x->dim(3), 2)}});
  };
  return rotaryEmbedding(x, table(1), table(2), n.flag("interleaved")).reshape(n[0]->shape());
}

}  // namespace

std::vector<LayerType> attentionLayers() {
  return {{"MultiHeadAttention", multiHeadAttention, 0, loadAttention},
          {"RotaryEmbed", rotaryEmbed},
          {"SDPA", scaledDotProductAttention}};
}

}  // namespace ferry::ncnn
