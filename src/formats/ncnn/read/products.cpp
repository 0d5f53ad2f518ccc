// Matrix products and embeddings.
//
// Where the runtime quantizes an operand afresh at each run, we compute in floats on the same int8 weights.
#include <algorithm>
#include <array>

#include "base/error.h"
#include "formats/ncnn/read/reading.h"
#include "ops/einsum.h"
#include "ops/formulas/interpolation.h"
#include "ops/formulas/layers.h"
#include "ops/indexing.h"
#include "ops/linear.h"

namespace ferry::ncnn {
namespace {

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
  const bool isInt8 = n.hasInt8Weights();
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
  return withRankAtLeast(y, 2);
}

void loadEmbed(Loading& n) {
  const int64_t width = n.count("num_output");
  n.tagged("weights", {n.remainingSize({width}), width});
  if (n.flag("bias_term")) n.bare("bias", {width});
  if (n.hasInt8Weights()) n.scalesOf("weights", 1);
}

Expr embed(const Reading& n) {
  if (n[0]->dtype() != DType::Int32) unsupported("it reads the bits of floats as indices");
  const Expr firstRow = flattened(n[0]).narrow(1, 0, n[0]->dim(-1));
  const Expr rows = n.array("weights").apply(Gather(), {withinAxis(firstRow, n.integer("input_dim"))});
  return n.hasArray("bias") ? rows + n.array("bias") : rows;
}

}  // namespace

std::vector<LayerType> productLayers() {
  return {{"Einsum", einsum},
          {"Embed", embed, 0, loadEmbed},
          {"Gemm", gemm, 0, loadGemm},
          {"InnerProduct", innerProduct, 0, loadInnerProduct},
          {"MatMul", matMul}};
}

}  // namespace ferry::ncnn
