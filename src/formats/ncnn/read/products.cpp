// Matrix products, and the layers that are made of them.
//
// Where the runtime quantizes an operand afresh at each run, we compute in floats on the same int8 weights.
#include <array>
#include <cmath>

#include "base/error.h"
#include "formats/ncnn/read/reading.h"
#include "ir/core_ops.h"
#include "ops/einsum.h"
#include "ops/formulas/attention.h"
#include "ops/formulas/interpolation.h"
#include "ops/formulas/layers.h"
#include "ops/indexing.h"
#include "ops/linear.h"
#include "ops/recurrent.h"

namespace ferry::ncnn {
namespace {

// Larger numbers stand for weights in blocks.
bool hasInt8Weights(const Loading& n) {
  const int64_t term = n.integer("int8_scale_term", 0);
  if (term > requantizes) unsupported("we cannot read its weights, which are quantized in blocks");
  return term != 0;
}

void loadInnerProduct(Loading& n) {
  const int64_t outputs = n.count("num_output");
  n.tagged("weights", {outputs, n.remainingSize({outputs})});
  if (n.flag("bias_term")) n.bare("bias", {outputs});
  if (!n.flag("int8_scale_term")) return;
  n.scalesOf("weights", outputs);
  n.bare("input_scale", {1});
}

Expr innerProduct(const Reading& n) {
  const Expr x = layerInput(n);
  const Values operands = layerOperands(n, n.array("weights"));
  const bool hasRows = x->rank() == 3 && !provablyDifferent(x->dim(2), operands[0]->dim(1));
  return activated(n, (hasRows ? x : flattened(x)).apply(Dense(), operands));
}

void loadGemm(Loading& n) {
  const int64_t rows = n.integer("constantM", 0);
  const int64_t columns = n.integer("constantN", 0);
  const int64_t depth = n.integer("constantK", 0);
  const bool isInt8 = hasInt8Weights(n);
  if (n.flag("constantA")) n.tagged("a", n.flag("transA") ? Ints{depth, rows} : Ints{rows, depth});
  if (n.flag("constantB")) n.tagged("b", n.flag("transB") ? Ints{columns, depth} : Ints{depth, columns});
  if (n.flag("constantA") && n.flag("transA")) n.arrays[0].constant = n.arrays[0].constant.transposed({1, 0});

  const int64_t span = n.integer("constant_broadcast_type_C", 0);
  if (n.flag("constantC") && span != static_cast<int64_t>(GemmBias::None)) {
    const std::array<Ints, 5> shapes{{{1, 1}, {rows, 1}, {rows, 1}, {rows, columns}, {1, columns}}};
    if (span < 0 || span >= std::ssize(shapes)) invalid("its constant_broadcast_type_C is ", span);
    n.tagged("c", shapes.at(span));
  }
  if (isInt8 && n.flag("constantA")) n.scalesOf("a", rows);
  if (isInt8 && n.flag("constantB")) n.scalesOf("b", 1);
}

Expr gemm(const Reading& n) {
  size_t slot = 0;
  const auto nextMatrix = [&] {
    const Expr x = n[slot++];
    return x->rank() == 4 ? x.squeeze({2}) : withRank(x, 3);
  };
  const auto transposed = [](const Expr& x) {
    return x.transpose(movingAxis(x->rank(), x->rank() - 2, x->rank() - 1));
  };
  Expr left = n.hasArray("a") ? n.array("a") : nextMatrix();
  if (n.flag("transA") && !n.hasArray("a")) left = transposed(left);
  const Expr right = n.hasArray("b") ? n.array("b") : nextMatrix();
  Expr y = matrixProduct(left, n.flag("transB") ? transposed(right) : right);
  if (y->rank() == 2) y = y.unsqueeze({0});

  const double beta = n.real("beta", 1);
  if (n.hasArray("c")) {
    y = y + n.array("c") * beta;
  } else if (!n.flag("constantC") && n.optional(slot)) {
    const Expr c = n[slot];
    const bool isColumn = c->rank() == 2 && provablyDifferent(c->dim(1), y->dim(2));
    y = y + (isColumn ? c.unsqueeze({2}) : withRank(c, 3)) * beta;
  }
  y = y * n.real("alpha", 1);
  if (n.flag("output_transpose")) y = transposed(y);
  return n.flag("output_N1M") ? y.unsqueeze({2}) : y;
}

// As in NumPy, a vector counts as a row on the left and as a column on the right.
Expr matMul(const Reading& n) {
  const int64_t rank = std::max<int64_t>({n[0]->rank(), n[1]->rank(), 3});
  const bool transposesB = n.flag("transB") || n[1]->rank() == 2;
  const Expr y = withRank(n[0], rank).apply(MatMul{.transposeB = transposesB}, {withRank(n[1], rank)});
  if (n[0]->rank() == 2) return y.squeeze({-2});
  return n[1]->rank() == 2 ? y.squeeze({-1}) : y;
}

// The equation is held as an array of letters.
Expr einsum(const Reading& n) {
  std::string equation = "N";
  for (const int64_t letter : n.ints("equation")) {
    if (letter <= ' ' || letter > 'z' || letter == 'N') invalid("its equation has the letter number ", letter);
    equation += static_cast<char>(letter);
    if (letter == ',' || letter == '>') equation += 'N';
  }
  if (!equation.contains('>')) equation += "->N";
  const Expr y(n.b, n.b.add(Einsum{equation}, n.sameBatch()));
  return withRank(y, std::max<int64_t>(y->rank(), 2));
}

void loadEmbed(Loading& n) {
  const int64_t width = n.count("num_output");
  n.tagged("weights", {n.remainingSize({width}), width});
  if (n.flag("bias_term")) n.bare("bias", {width});
  if (hasInt8Weights(n)) n.scalesOf("weights", 1);
}

Expr embed(const Reading& n) {
  if (n[0]->dtype() != DType::Int32) unsupported("it reads the bits of floats as indices");
  const Expr firstRow = flattened(n[0]).narrow(1, 0, n[0]->dim(-1));
  const Expr rows = n.array("weights").apply(Gather(), {withinAxis(firstRow, n.integer("input_dim"))});
  return n.hasArray("bias") ? rows + n.array("bias") : rows;
}

// The rows of the directions follow each other.
void loadRecurrent(Loading& n) {
  const Recurrent op{.kind = n.variant<Recurrent::Kind>()};
  const int64_t directions = n.integer("direction", 0) == static_cast<int64_t>(Recurrent::Direction::Both) ? 2 : 1;
  const int64_t outputs = n.count("num_output");
  const int64_t size = op.kind == Recurrent::Lstm ? n.count("hidden_size", outputs) : outputs;
  const int64_t rows = directions * op.gateCount() * size;
  n.tagged("weights", {rows, n.remainingSize({rows})});
  n.tagged("bias", {directions, op.kind == Recurrent::Rnn ? size : 4 * size});
  n.tagged("recurrent_weights", {rows, outputs});
  if (size != outputs) n.tagged("projection", {directions * outputs, size});
  if (!hasInt8Weights(n)) return;
  n.scalesOf("weights", rows);
  n.scalesOf("recurrent_weights", rows);
}

// A GRU has a fourth row of biases, for the recurrent product of its last gate.
Values recurrent(const Reading& n) {
  if (n.hasArray("projection")) unsupported("we cannot convert an LSTM with a projection");
  const Recurrent op{.kind = n.variant<Recurrent::Kind>(),
                     .direction = n.member("direction", Recurrent::Direction::Both),
                     .linearBeforeReset = n.variant<Recurrent::Kind>() == Recurrent::Gru};
  const int64_t directions = op.directionCount();
  const int64_t size = n.integer("num_output");
  const int64_t width = op.gateCount() * size;
  const auto gates = [&](const Expr& x, const Ints& order) {
    Values parts;
    for (const int64_t index : order) parts.push_back(x.narrow(1, index * size, size));
    return concat(n.b, parts, 1);
  };
  const auto matrices = [&](const char* name) {
    const Constant floats = weightsOf(n.array(name))->converted(DType::Float32);
    return gates(Expr(n.b, n.b.constant(floats)).reshape({directions, width, -1}), gateOrder(op.kind));
  };
  const Expr stored = n.array("bias");
  Expr bias = gates(stored, gateOrder(op.kind)).pad({0, 0}, {0, op.kind == Recurrent::Gru ? 2 * size : width});
  if (op.kind == Recurrent::Gru) bias = concat(n.b, {bias, gates(stored, {3})}, 1);

  const Values given = n.sameBatch();
  const Expr x = withRank({n.b, given.empty() ? nullptr : given[0]}, 3);
  RecurrentOperands operands{x.transpose({1, 0, 2}), matrices("weights"), matrices("recurrent_weights"), bias};
  const auto state = [&](size_t slot) {
    return Expr(n.b, given[slot]).reshape({x->dim(0), directions, size}).transpose({1, 0, 2});
  };
  if (given.size() == (op.kind == Recurrent::Lstm ? 3 : 2)) operands.hidden = state(1);
  if (given.size() == 3 && op.kind == Recurrent::Lstm) operands.cell = state(2);

  Values results = op.addTo(n.b, operands);
  results[0] = Expr(n.b, results[0]).transpose({2, 0, 1, 3}).reshape({x->dim(0), x->dim(1), directions * size});
  for (Value*& last : std::span(results).subspan(1)) last = Expr(n.b, last).transpose({1, 0, 2});
  return results;
}

constexpr std::string_view projections[][2] = {
    {"query_weights", "query_bias"}, {"key_weights", "key_bias"}, {"value_weights", "value_bias"}, {"weights", "bias"}};

void loadAttention(Loading& n) {
  const bool isInt8 = hasInt8Weights(n);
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

std::vector<LayerType> productLayers() {
  return {{"Einsum", einsum},
          {"Embed", embed, 0, loadEmbed},
          {"Gemm", gemm, 0, loadGemm},
          {"GRU", recurrent, Recurrent::Gru, loadRecurrent},
          {"InnerProduct", innerProduct, 0, loadInnerProduct},
          {"LSTM", recurrent, Recurrent::Lstm, loadRecurrent},
          {"MatMul", matMul},
          {"MultiHeadAttention", multiHeadAttention, 0, loadAttention},
          {"RNN", recurrent, Recurrent::Rnn, loadRecurrent},
          {"RotaryEmbed", rotaryEmbed},
          {"SDPA", scaledDotProductAttention}};
}

}  // namespace ferry::ncnn
