#include "ops/linear.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "ops/checks/layers.h"
#include "ops/formulas/expr.h"
#include "ops/kernels/matrix_kernel.h"

namespace ferry {
namespace {

Shape batchOf(const Type& matrices) { return part(matrices.shape(), 0, matrices.rank() - 2); }

// An operand of a product, with the summed axis last.
struct Factor {
  Factor(const Tensor& operand, bool isTransposed, DType dtype, const Ints& batch) : tensor(operand.converted(dtype)) {
    const Ints order = movingAxis(tensor.rank(), tensor.rank() - 1, tensor.rank() - 2);
    if (isTransposed)
      tensor = viewed(tensor, permuted(tensor.shape(), order), {permuted(denseStrides(tensor.shape()), order)});
    const Ints own = fixedSizes(batchOf(tensor.type()));
    rows = tensor.shape()[own.size()];
    depth = tensor.shape().back();
    matrices =
        viewed(Tensor::ofInts(DType::Int64, own, sequence(0, product(own))), batch, broadcastView(own, batch)).ints();
  }

  template <class T>
  T* row(size_t matrix, int64_t index) const {
    return tensor.as<T>().data() + (((matrices[matrix] * rows) + index) * depth);
  }

  Tensor tensor;
  int64_t rows;
  int64_t depth;
  Ints matrices;  // which one each matrix of the result uses
};

template <class T>
void multiplyExactly(const Factor& a, const Factor& b, T* out) {
  for (size_t matrix = 0; matrix < a.matrices.size(); ++matrix)
    for (int64_t i = 0; i < a.rows; ++i)
      for (int64_t j = 0; j < b.rows; ++j)
        *out++ = std::inner_product(a.row<T>(matrix, i), a.row<T>(matrix, i + 1), b.row<T>(matrix, j), T(0));
}

void multiplyFloats(const Factor& a, const Factor& b, float* out) {
  const bool sharesB = allEqual(b.matrices, 0);
  const int64_t rows = sharesB ? a.rows * std::ssize(a.matrices) : a.rows;
  for (size_t matrix = 0; matrix < (sharesB ? 1 : a.matrices.size()); ++matrix, out += rows * b.rows)
    PackedMatrix({b.row<float>(matrix, 0), b.rows, b.depth}, b.depth)
        .multiply({a.row<float>(matrix, 0), rows, a.depth}, out, b.rows);
}

}  // namespace

void MatMul::fields(Fields& field) {
  field("transposeA", transposeA);
  field("transposeB", transposeB);
}

Type MatMul::infer(Operands operands) const {
  checkAlike(operands, 2, 2);
  const Type& a = operands[0];
  const Type& b = operands[1];
  const Shape batch = broadcastShapes(batchOf(a), batchOf(b));
  if (provablyDifferent(a.dim(transposeA ? -2 : -1), b.dim(transposeB ? -1 : -2)))
    invalid("matrices of the shapes ", a.shape(), " and ", b.shape(), " cannot be multiplied");
  return a.withShape(joined(batch, {a.dim(transposeA ? -1 : -2), b.dim(transposeB ? -2 : -1)}));
}

void MatMul::evaluate(Tensors inputs, Results results) const {
  Tensor& result = results[0];
  if (result.count() == 0) return;
  DType dtype = result.dtype() == DType::Float64 ? DType::Float64 : DType::Float32;
  if (isInteger(result.dtype())) dtype = DType::UInt64;  // which wraps as every narrower type does
  const Ints batch = fixedSizes(batchOf(result.type()));
  const Factor a(inputs[0], transposeA, dtype, batch);
  const Factor b(inputs[1], !transposeB, dtype, batch);
  const Tensor sums(dtype, result.shape());
  if (dtype == DType::Float32) multiplyFloats(a, b, sums.as<float>().data());
  if (dtype == DType::Float64) multiplyExactly(a, b, sums.as<double>().data());
  if (dtype == DType::UInt64) multiplyExactly(a, b, sums.as<uint64_t>().data());
  result = sums.converted(result.element());
}

Type Dense::infer(Operands operands) const {
  checkAlike(operands, 2, 3);
  const Type& x = operands[0];
  const Dim& outputs = operands[1].dim(0);
  checkShape("weights", operands[1], {outputs, x.dim(-1)});
  if (operands.size() > 2) checkShape("bias", operands[2], {outputs});
  return x.withShape(joined(part(x.shape(), 0, x.rank() - 1), {outputs}));
}

Value* Dense::decompose(Builder& b, const Values& inputs) const {
  const Expr x(b, inputs[0]);
  const MatMul byRows{.transposeB = true};
  Expr y = x->rank() > 1 ? x.apply(byRows, {inputs[1]}) : x.unsqueeze({0}).apply(byRows, {inputs[1]}).squeeze({0});
  if (inputs.size() > 2) y = y.binary(Binary::Add, inputs[2]);
  return y.clip(activation);
}

std::vector<Op> linearOps() { return {MatMul(), Dense()}; }

}  // namespace ferry
