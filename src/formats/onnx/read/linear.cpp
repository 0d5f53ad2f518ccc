// Matrix products.
#include "ops/linear.h"

#include "formats/onnx/read/reading.h"
#include "ir/core_ops.h"
#include "ops/einsum.h"

namespace ferry::onnx {
namespace {

// A vector counts as a row on the left and as a column on the right, and the result lacks that axis.
Expr matMul(const Reading& n) {
  const bool isRow = n[0]->rank() == 1;
  const bool isColumn = n[1]->rank() == 1;
  Expr y = (isRow ? n[0].unsqueeze({0}) : n[0]).apply(MatMul(), {isColumn ? n[1].unsqueeze({1}) : n[1]});
  if (isRow) y = y.squeeze({-2});
  return isColumn ? y.squeeze({-1}) : y;
}

Expr gemm(const Reading& n) {
  // Where its shape inference cannot tell, as after a branch, ONNX Runtime takes a vector for one row.
  if (n[0]->rank() == 1) return gemm(n.with({n[0].unsqueeze({0}), n[1], n.optional(2)}));
  const double alpha = n.real("alpha", 1);
  const double beta = n.real("beta", 1);
  const bool hasBias = n.hasData(2) && beta != 0;
  if (n[0]->rank() != 2 || n[1]->rank() != 2) invalid("it multiplies ", n[0]->type(), " by ", n[1]->type());
  if (!weightsOf(n[1]) || n.flag("transA") || alpha != 1) {
    const Expr y = n[0].apply(MatMul{n.flag("transA"), n.flag("transB")}, {n[1]}) * alpha;
    return hasBias ? y + n[2] * beta : y;
  }
  const Expr weights = n.flag("transB") ? n[1] : n[1].transpose({1, 0});
  if (!hasBias) return n[0].apply(Dense(), {weights});
  const Expr bias = n[2] * beta;
  const bool isPerColumn = padded(bias->shape(), 2) == Shape{1, weights->dim(0)};
  return isPerColumn ? n[0].apply(Dense(), {weights, bias.reshape({-1})}) : n[0].apply(Dense(), {weights}) + bias;
}

}  // namespace

Respellings linearRespellings() {
  static const Respelling rows[] = {
      {"Einsum", [](const Reading& n) { return Expr(n.b, n.b.add(Einsum{n.string("equation")}, n.inputs())); }},
      {"Gemm", gemm, Keep::Never},
      {"MatMul", matMul, Keep::Never},
  };
  return rows;
}

}  // namespace ferry::onnx
