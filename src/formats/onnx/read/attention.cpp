// Attention and rotary embeddings, in the standard's spelling and in ONNX Runtime's.
#include "ops/formulas/attention.h"

#include <array>

#include "formats/onnx/read/quantization.h"
#include "ops/indexing.h"

namespace ferry::onnx {
namespace {

// From [batch, length, heads * size]; an operand of rank 4 has its heads apart already.
Expr withHeads(const Reading& n, const Expr& x, std::string_view count) {
  return x->rank() == 4 ? x : splitHeads(x, n.integer(count));
}

Expr afterPast(const Reading& n, size_t past, const Expr& x) { return n.has(past) ? concat(n.b, {n[past], x}, 2) : x; }

// ONNX Runtime's ops take a scale of 0 for none.
AttentionOptions optionsOf(const Reading& n) {
  AttentionOptions options{.softcap = n.real("softcap", 0)};
  if (n.real("scale", 0) != 0) options.scale = n.real("scale");
  return options;
}

// Bool [batch, 1, 1, keys]: true for the first `lengths` keys.
Expr leadingKeys(const Expr& lengths, const Dim& keys) {
  return iota(lengths.builder(), keys).binary(Binary::Less, lengths.cast(DType::Int32).alongAxis(0, 4));
}

// How many keys come before the first query: those of the past, or the others of a cache that is updated outside.
Expr keysBeforeQueries(const Reading& n, const Dim& queries) {
  if (n.has(4) || !n.hasData(6)) return sizeScalar(n.b, n.has(4) ? n[4]->dim(2) : 0, DType::Int32);
  return (n[6].cast(DType::Int32) - sizeScalar(n.b, queries, DType::Int32)).alongAxis(0, 4);
}

// The masks for is_causal and the two window sizes, where -1 is no limit.
Values windowMasks(const Reading& n, const Dim& queries, const Dim& keys) {
  const int64_t left = n.integer("left_window_size", -1);
  int64_t right = n.integer("right_window_size", -1);
  if (n.flag("is_causal")) right = 0;
  if (left < 0 && right < 0) return {};
  const Expr own = iota(n.b, queries).unsqueeze({1}) + keysBeforeQueries(n, queries);
  const Expr positions = iota(n.b, keys).unsqueeze({0});
  constexpr int64_t widest = INT32_MAX / 2;  // keeps the sums within int32
  Values masks;
  if (right >= 0)
    masks.push_back(positions.binary(Binary::LessEqual, right == 0 ? own : own + std::min(right, widest)));
  if (left >= 0) masks.push_back(positions.binary(Binary::GreaterEqual, own - std::min(left, widest)));
  return masks;
}

Values standardAttention(const Reading& n) {
  const Expr queries = withHeads(n, n[0], "q_num_heads");
  const Expr keys = afterPast(n, 4, withHeads(n, n[1], "kv_num_heads"));
  const Expr values = afterPast(n, 5, withHeads(n, n[2], "kv_num_heads"));
  AttentionOptions options = optionsOf(n);
  if (n.has(3)) {
    // Keys past the end of a shorter mask take no part.
    const Expr mask = n[3];
    Shape after(mask->rank());
    if (mask->rank() > 0 && mask->dim(-1) != 1 && n.opset >= 24) after.back() = max(keys->dim(2) - mask->dim(-1), 0);
    const Expr excluded = mask.like(mask->dtype() == DType::Bool ? 0 : -Clamp::unbounded);
    options.masks.push_back(mask.pad(Shape(mask->rank()), after, Pad::Mode::Constant, excluded));
  }
  options.masks = joined(options.masks, windowMasks(n, queries->dim(2), keys->dim(2)));
  // A causal mask alone leaves each query its first key. Before opset 25, ONNX Runtime takes the lowest float for -inf.
  if (n.has(3) || n.hasData(6) || n.has("left_window_size"))
    options.zeroesRowsUpTo = n.opset < 25 ? lowestOf(queries->dtype()) : -Clamp::unbounded;
  if (n.hasData(6)) options.masks.push_back(leadingKeys(n[6], keys->dim(2)));

  const int64_t stage = n.integer("qk_matmul_output_mode", 0);
  const auto withSourceRank = [&](const Expr& output) { return n[0]->rank() == 4 ? output : mergeHeads(output); };
  if (!n.gives(3)) return {withSourceRank(attention(queries, keys, values, options)), keys, values};
  if ((stage == 1 || stage == 2) && (options.softcap > 0 || !options.masks.empty()))
    unsupported("ONNX and its runtime disagree on what its qk_matmul_output_mode ", stage, " gives");
  const AttentionStages result = attend(queries, keys, values, options);
  const std::array stages{result.scaled, result.masked, result.masked, result.probabilities};
  return {withSourceRank({n.b, result.output}), keys, values, stages.at(resolveAxis(stage, std::ssize(stages)))};
}

// x is [batch, heads, length, size], and the tables are [batch, length, pairs].
Expr rotated(const Expr& x, const Expr& cos, const Expr& sin, bool interleaved) {
  return rotaryEmbedding(x, cos.unsqueeze({-3}), sin.unsqueeze({-3}), interleaved);
}

Expr rotatedAt(const Reading& n, const Expr& x, const Expr& positions, size_t tables, bool interleaved) {
  return rotated(x, n[tables].apply(Gather(), {positions}), n[tables + 1].apply(Gather(), {positions}), interleaved);
}

Expr standardRotary(const Reading& n) {
  const Expr x = withHeads(n, n[0], "num_heads");
  const int64_t size = n.integer("rotary_embedding_dim", 0);
  const Dim pairs = floorDiv(size == 0 ? x->dim(3) : size, 2);
  const auto table = [&](size_t index) {
    const Expr columns = n[index].slice({{n[index]->rank() - 1, 0, pairs}});
    return n.hasData(3) ? columns.apply(Gather(), {n[3]}) : columns;
  };
  const Expr y = rotated(x, table(1), table(2), n.flag("interleaved"));
  return n[0]->rank() == 4 ? y : mergeHeads(y);
}

// A single position is that of the first token.
Expr runtimeRotary(const Reading& n) {
  n.refuseFlags({"is_packed_batching"});
  const bool isPartial = n.integer("rotary_embedding_dim", 0) != 0;
  const Dim heads = isPartial ? n.integer("num_heads", 0) : floorDiv(n[0]->dim(-1), max(n[2]->dim(1) * 2, 1));
  const Expr x = n[0]->rank() == 4 ? n[0] : splitHeads(n[0], heads.value());
  const Expr positions =
      n[1]->rank() == 2 ? n[1] : (iota(n.b, x->dim(2), n[1]->dtype()) + n[1].reshape({})).unsqueeze({0});
  const Expr y = rotatedAt(n, x, positions, 2, n.flag("interleaved"));
  return n[0]->rank() == 4 ? y : mergeHeads(y);
}

// ONNX Runtime adds a finite number to the scores of masked keys. The mask is one of: the length of each sequence in
// the batch; their ends followed by their starts; a flag for each key.
Expr keyBias(const Reading& n, const Expr& mask, const Expr& keys) {
  Expr takesPart = mask.binary(Binary::Greater, 0.0);
  const Dim batch = keys->dim(0);
  if (mask->rank() == 1) {
    takesPart = leadingKeys(mask.narrow(0, 0, batch), keys->dim(2));
    if (mask->dim(0) != batch && mask->dim(0) != batch * 2)
      unsupported("we cannot tell the form of its mask ", mask->type());
    if (mask->dim(0) != batch)
      takesPart =
          takesPart.binary(Binary::And, leadingKeys(mask.narrow(0, batch, batch), keys->dim(2)).unary(Unary::Not));
  } else if (mask->rank() > 3) {
    unsupported("its mask has ", mask->rank(), " axes");
  } else {
    takesPart = takesPart.unsqueeze(mask->rank() == 2 ? Ints{1, 2} : Ints{1});
  }
  return takesPart.select(keys.like(0), keys.like(n.real("mask_filter_value", -10000)));
}

// ONNX Runtime lets query i see the past and i + 1 new keys, but never masks the last query. That shows only when there
// are more new keys than queries.
Expr unidirectionalMask(Builder& b, const Dim& queries, const Dim& keys, const Dim& past) {
  const Expr causal = causalMask(b, queries, keys, past);
  if (provablyAtMost(keys, past + queries)) return causal;
  const Expr isLast = iota(b, queries).binary(Binary::Equal, sizeScalar(b, queries - 1, DType::Int32));
  return causal.binary(Binary::Or, isLast.unsqueeze({1}));
}

Expr runtimeAttend(const Reading& n, const std::array<Expr, 3>& operands, Value* mask, Value* bias, const Dim& past) {
  const auto& [queries, keys, values] = operands;
  AttentionOptions options = optionsOf(n);
  if (mask) options.masks.push_back(keyBias(n, {n.b, mask}, keys));
  if (bias) options.masks.push_back(bias);
  if (n.flag("unidirectional")) options.masks.push_back(unidirectionalMask(n.b, queries->dim(2), keys->dim(2), past));
  return mergeHeads(attention(queries, keys, values, options));
}

// The last axis holds the queries, then the keys, then the values.
std::array<Expr, 3> threeParts(const Expr& x, const Shape& sizes) {
  if (sizes.size() != 3) invalid("it has the sizes ", sizes, " for its queries, keys and values");
  const Values parts = x.builder().addAll(Split{x->rank() - 1, sizes}, {x});
  return {Expr(x.builder(), parts[0]), Expr(x.builder(), parts[1]), Expr(x.builder(), parts[2])};
}

// With its own projection. The past and the present stack the keys on the values.
Values projectedAttention(const Reading& n) {
  n.refuseFlags({"do_rotary", "past_present_share_buffer"});
  Expr projected = respellAs("MatMul", n, {n[0], n[1]});
  if (n.hasData(2)) projected = projected + n[2];
  const Shape sizes =
      n.has("qkv_hidden_sizes") ? shapeOf(n.ints("qkv_hidden_sizes")) : Shape(3, floorDiv(projected->dim(-1), 3));
  std::array<Expr, 3> operands = threeParts(projected, sizes);
  for (Expr& operand : operands) operand = splitHeads(operand, n.integer("num_heads"));
  if (n.has(4))
    for (const int64_t i : {0, 1})
      operands[i + 1] = concat(n.b, {n[4].narrow(0, i, 1).squeeze({0}), operands[i + 1]}, 2);
  const Expr output = runtimeAttend(n, operands, n.optional(3), n.optional(5), n.has(4) ? n[4]->dim(3) : 0);
  return n.gives(1) ? Values{output, stack(n.b, {operands[1], operands[2]}, 0)} : Values{output};
}

Values quantizedAttention(const Reading& n) {
  const Expr x = dequantized(n[0], {n[3], n.optional(6)});
  const Expr weights = dequantized(n[1], {n[4], n.optional(7), 1});
  return projectedAttention(n.with({x, weights, n[2], n.optional(5), n.optional(8)}));
}

Values multiHeadAttention(const Reading& n) {
  n.refuseInputs({8, 9});
  if (n[0]->rank() != 3 || !n.has(1) || !n.has(2)) unsupported("its queries, keys and values are packed together");
  std::array operands{n[0], n[1], n[2]};
  // Keys and values whose heads are apart come from a cache, and have had their bias.
  Dim biasStart = 0;
  for (Expr& operand : operands) {
    if (operand->rank() == 4) continue;
    if (n.hasData(3)) operand = operand + n[3].slice({{0, biasStart, biasStart + operand->dim(-1)}});
    biasStart = biasStart + operand->dim(-1);
    operand = splitHeads(operand, n.integer("num_heads"));
  }
  operands[1] = afterPast(n, 6, operands[1]);
  operands[2] = afterPast(n, 7, operands[2]);
  return {runtimeAttend(n, operands, n.optional(4), n.optional(5), n.has(6) ? n[6]->dim(2) : 0), operands[1],
          operands[2]};
}

// Where each entry of a batch has its own start, every row of the cache is picked from the past, the new rows or zeros.
Expr gatheredCache(const Expr& past, const Expr& rows, const Expr& starts, const Dim& capacity) {
  Builder& b = past.builder();
  const Expr slots = iota(b, capacity).unsqueeze({0});
  const Expr offsets = (slots - starts).binary(Binary::Min, sizeScalar(b, rows->dim(2), DType::Int32));
  const Expr sources =
      offsets.binary(Binary::Less, 0.0).select(slots, offsets + sizeScalar(b, past->dim(2), DType::Int32));
  return concat(b, {past, rows.pad(Shape(4), {0, 0, 1, 0})}, 2).apply(Gather{2, 1}, {sources});
}

// The cache of the next run: the past, grown to `capacity`, with the new rows from `starts` [batch, 1] on. In a single
// entry the later rows stay, as when ONNX Runtime has one buffer for the past and the present. Nothing attends to them.
Expr updatedCache(const Reading& n, size_t past, const Expr& rows, const Expr& starts, const Dim& capacity) {
  const Expr before = n.has(past) ? n[past] : rows.narrow(2, 0, 0);
  if (rows->dim(0) != 1) return gatheredCache(before, rows, starts, capacity);
  return writtenToCache(before.pad(Shape(4), {0, 0, capacity - before->dim(2), 0}), rows, 2, starts);
}

// Input 5 is each entry's length with the new tokens, less 1, and input 6 is the largest such length.
Values groupQueryAttention(const Reading& n) {
  n.refuseInputs({11, 12, 13, 14, 15, 16});
  n.refuseFlags({"sliding_window_cache", "qk_output", "kv_cache_bit_width"});
  if (n.string("k_quant_type", "NONE") != "NONE" || n.string("v_quant_type", "NONE") != "NONE")
    unsupported("its cache is quantized");
  if (n.integer("smooth_softmax", 0) == 1 || !n.flag("causal", true))
    unsupported("it is not causal, or smooths its softmax");
  const int64_t heads = n.integer("num_heads");
  const int64_t sharedHeads = n.integer("kv_num_heads");
  const Dim headSize = floorDiv(n[0]->dim(-1), max(Dim(heads) + Dim(sharedHeads) * 2, 1));
  auto [queries, keys, values] =
      n.hasData(1) ? std::array{n[0], n[1], n[2]}
                   : threeParts(n[0], {headSize * heads, headSize * sharedHeads, headSize * sharedHeads});
  queries = splitHeads(queries, heads);
  keys = splitHeads(keys, sharedHeads);

  const Dim length = queries->dim(2);
  const Dim total = n.size(6);
  const Expr lengths = n[5].reshape({-1, 1}) + 1;
  // The first prompt is padded on the right, and has no past.
  const Expr starts =
      (lengths - sizeScalar(n.b, length, DType::Int32)) * sizeScalar(n.b, less(length, total), DType::Int32);
  const Expr positions = starts + iota(n.b, length);
  if (n.flag("do_rotary"))
    for (Expr* x : {&queries, &keys})
      *x = rotatedAt(n, *x, n.hasData(9) ? n[9] : positions, 7, n.flag("rotary_interleaved"));
  const Dim capacity = max(total, n.has(3) ? n[3]->dim(2) : length);
  keys = updatedCache(n, 3, keys, starts, capacity);
  values = updatedCache(n, 4, splitHeads(values, sharedHeads), starts, capacity);

  AttentionOptions options = optionsOf(n);
  const Expr ages = positions.unsqueeze({1, 3}) - iota(n.b, capacity);
  options.masks = {ages.binary(Binary::GreaterEqual, 0.0), leadingKeys(lengths, capacity)};
  if (const int64_t window = n.integer("local_window_size", -1); window >= 0)
    options.masks.push_back(ages.binary(Binary::Less, static_cast<double>(window)));
  if (n.hasData(10)) options.masks.push_back(n[10].pad(Shape(4), {0, 0, 0, capacity - n[10]->dim(3)}));
  return {mergeHeads(attention(queries, keys, values, options)), keys, values};
}

}  // namespace

Respellings attentionRespellings() {
  static const Respelling rows[] = {
      {"Attention", standardAttention},
      {"RotaryEmbedding", standardRotary},
      {"com.microsoft.Attention", projectedAttention},
      {"com.microsoft.GroupQueryAttention", groupQueryAttention},
      {"com.microsoft.MultiHeadAttention", multiHeadAttention},
      {"com.microsoft.QAttention", quantizedAttention},
      {"com.microsoft.RotaryEmbedding", runtimeRotary},
  };
  return rows;
}

}  // namespace ferry::onnx
