// Matrix products.
#include "ops/linear.h"

#include "formats/onnx/read/reading.h"
#include "ir/core_ops.h"
#include "ops/einsum.h"
#include "ops/formulas/layers.h"

namespace ferry::onnx {
namespace {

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
      {"MatMul", [](const Reading& n) { return matrixProduct(n[0], n[1]); }, Keep::Never},
  };
  return rows;
}

}  // namespace ferry::onnx
