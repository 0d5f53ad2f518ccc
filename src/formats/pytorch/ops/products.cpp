// Matrix products and attention.
#include <algorithm>

#include "formats/pytorch/ops/table.h"
#include "ir/core_ops.h"
#include "ops/einsum.h"
#include "ops/formulas/attention.h"
#include "ops/formulas/layers.h"
#include "ops/linear.h"

namespace ferry::pytorch {
namespace {

// x times the transposed weights. The bias may be null.
Expr affine(const Expr& x, const Expr& weights, Value* bias) {
  const bool isLayer = weightsOf(weights) && weights->rank() == 2 && isFloat(x->dtype());
  if (isLayer && bias && bias->constant() && bias->shape() == Shape{weights->dim(0)})
    return x.apply(Dense(), {weights, bias});
  const Expr y = isLayer ? x.apply(Dense(), {weights})
                         : matrixProduct(x, weights->rank() == 2 ? weights.transpose({1, 0}) : weights);
  return bias ? y.binary(Binary::Add, bias) : y;
}

// With a beta of 0 the first argument is ignored, even where it is NaN.
Expr addProduct(const Reading& n) {
  const double alpha = n.real("alpha", 1);
  const double beta = n.real("beta", 1);
  const Expr term = n[0] * beta;
  Value* bias = beta == 0 ? nullptr : static_cast<Value*>(term);
  if (alpha == 1 && n[2]->rank() == 2 && weightsOf(n[2])) return affine(n[1], n[2].transpose({1, 0}), bias);
  const Expr y = matrixProduct(n[1], n[2]) * alpha;
  return bias ? y + term : y;
}

Expr bilinear(const Reading& n) {
  const Expr y = n[0].apply(Einsum{"...i,oij,...j->...o"}, {n["weight"], n[1]});
  return n.find("bias") ? y + n["bias"] : y;
}

// What bilinear decomposes to: each operand lacks some of the axes, and some are summed.
Expr trilinear(const Reading& n) {
  const int64_t rank = n[0]->rank() + std::ssize(n.ints("expand1"));
  const auto axesBut = [&](const char* name) {
    const Ints leftOut = resolveAxes(n.ints(name), rank);
    std::string letters;
    for (int64_t axis = 0; axis < rank; ++axis)
      if (!contains(leftOut, axis)) letters += static_cast<char>('a' + axis);
    return letters;
  };
  const Einsum op{text(axesBut("expand1"), ",", axesBut("expand2"), ",", axesBut("expand3"), "->", axesBut("sumdim"))};
  return n[0].apply(op, {n[1], n[2]});
}

// A mixture of experts: the rows up to each offset meet one matrix. Sizes that depend on the data would cost more on a
// device than they save, so every row meets every matrix.
Expr productsInGroups(const Reading& n) {
  if (n[0]->rank() != 2 || n[1]->rank() != 3)
    unsupported("we can only convert it for a matrix and a stack of matrices");
  const Expr ends = n["offs"].cast(DType::Int32).reshape({-1, 1, 1});
  const Expr begins = ends.pad({1, 0, 0}, {-1, 0, 0});
  const Expr rows = iota(n.b, n[0]->dim(0)).unsqueeze({1});
  const Expr isOwn = rows.binary(Binary::GreaterEqual, begins).binary(Binary::And, rows.binary(Binary::Less, ends));
  return isOwn.select(matrixProduct(n[0], n[1]), n[0].like(0)).reduce(Reduce::Sum, {0}, false);
}

// With one operand it may be a view, and a write can only go through its simpler form.
Expr einsum(const Reading& n) {
  const Einsum op{n.string("equation")};
  const Values operands = n.list("tensors");
  if (operands.size() != 1 || !operands[0]) return {n.b, n.b.add(op, operands)};
  op.infer(typesOf(operands));
  return {n.b, op.decompose(n.b, operands)};
}

Expr tensordot(const Reading& n) {
  Shape shape;
  const auto asMatrix = [&](const Expr& x, Ints summed) {
    for (int64_t& axis : summed) axis = resolveAxis(axis, x->rank());
    Ints kept = sequence(0, x->rank());
    std::erase_if(kept, [&](int64_t axis) { return contains(summed, axis); });
    const Shape rows = permuted(x->shape(), kept);
    shape = joined(std::move(shape), rows);
    return x.transpose(joined(kept, summed)).reshape({elementCount(rows), elementCount(permuted(x->shape(), summed))});
  };
  const Expr left = asMatrix(n[0], n.ints("dims_self"));
  const Expr right = asMatrix(n[1], n.ints("dims_other"));
  return affine(left, right, nullptr).reshape(shape);
}

// A query that may attend to no key gives zeros.
Expr attention(const Reading& n) {
  if (n.real("dropout_p", 0) != 0) unsupported("it was exported in training mode; call model.eval() before the export");
  n.find("enable_gqa");  // the shapes say whether heads are shared
  const int64_t rank = std::max<int64_t>({n[0]->rank(), n[1]->rank(), n[2]->rank(), 4});
  const auto batchOf = [&](const Expr& x) { return part(padded(x->shape(), rank), 0, rank - 3); };
  const Shape batch = broadcastShapes(batchOf(n[0]), broadcastShapes(batchOf(n[1]), batchOf(n[2])));
  const auto withOneBatchAxis = [&](const Expr& x) {
    const Shape shape = padded(x->shape(), rank);
    if (rank == 4) return x.reshape(shape);
    const Shape rest = part(shape, rank - 3, rank);
    return x.broadcast(joined(batch, rest)).reshape(joined({elementCount(batch)}, rest));
  };

  AttentionOptions options;
  if (n.find("scale")) options.scale = n.real("scale");
  if (n.flag("is_causal")) options.masks.push_back(causalMask(n.b, n[0]->dim(-2), n[1]->dim(-2)));
  if (n.find("attn_mask")) {
    options.masks.push_back(withOneBatchAxis(n["attn_mask"]));
    options.zeroesRowsUpTo = -Clamp::unbounded;
  }
  const Expr y(n.b, attend(withOneBatchAxis(n[0]), withOneBatchAxis(n[1]), withOneBatchAxis(n[2]), options).output);
  if (rank > 4) return y.reshape(joined(batch, part(y->shape(), 1, 4)));
  return y.squeeze(sequence(0, 4 - std::max({n[0]->rank(), n[1]->rank(), n[2]->rank()})));
}

}  // namespace

Rows productRows() {
  static const Row rows[] = {
      {"linear", [](const Reading& n) { return affine(n[0], n[1], n.optional("bias")); }},
      {"matmul mm bmm mv dot", [](const Reading& n) { return matrixProduct(n[0], n[1]); }},
      {"addmm addmv baddbmm", addProduct},
      {"outer", [](const Reading& n) { return n.promoted(0).unsqueeze({1}) * n.promoted(1); }},
      {"bilinear", bilinear},
      {"_trilinear", trilinear},
      {"_grouped_mm transformers.grouped_mm_fallback", productsInGroups},
      {"einsum", einsum, 0, Sharing::IfReordered},
      {"tensordot", tensordot},
      {"scaled_dot_product_attention", attention},
  };
  return rows;
}

}  // namespace ferry::pytorch
