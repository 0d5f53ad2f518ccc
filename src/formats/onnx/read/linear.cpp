// Matrix products.
#include "ops/linear.h"

#include <array>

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

// The 16 levels of bitsandbytes' two formats: FP4, a tiny float, and NF4, the quantiles of a normal distribution.
constexpr std::array<std::array<float, 16>, 2> codebooks{{
    {0, 1 / 192.F, 2 / 3.F, 1, 1 / 3.F, 1 / 2.F, 1 / 6.F, 1 / 4.F, -0.F, -1 / 192.F, -2 / 3.F, -1, -1 / 3.F, -1 / 2.F,
     -1 / 6.F, -1 / 4.F},
    {-1, -0.6961928F, -0.52507305F, -0.39491749F, -0.28444138F, -0.18477343F, -0.091050036F, 0, 0.0795803F, 0.1609302F,
     0.2461123F, 0.33791524F, 0.44070983F, 0.562617F, 0.72295684F, 1},
}};

// (x, codes, scales). Two codes share a byte, the first in its high half, and blocks run on from one row to the next.
Expr matMulBnb4(const Reading& n) {
  const int64_t rows = n.integer("N");
  const int64_t width = n.integer("K");
  const int64_t block = n.integer("block_size");
  const int64_t format = n.integer("quant_type");
  if (format < 0 || format >= std::ssize(codebooks)) unsupported("we do not know its quant_type ", format);
  if (!n.flag("transB", true)) unsupported("runtimes disagree about its weights without transB");
  const Constant codes = n.constant(1).reshaped({n.constant(1).count()});
  const Constant scales = n.constant(2).reshaped({n.constant(2).count()});
  if (rows < 1 || width < 1 || block < 1) invalid("its N, K and block_size must be positive");
  const int64_t last = product({rows, width}) - 1;
  if (codes.dtype() != DType::UInt8 || last / 2 >= codes.count() || last / block >= scales.count())
    invalid("its weights ", codes.type(), " and scales ", scales.type(), " do not fill [", rows, ", ", width, "]");

  const auto decode = [=, levels = codebooks.at(format)](int64_t begin, int64_t end) {
    const Tensor weights(DType::Float32, {end - begin, width});
    const int64_t first = begin * width;
    const Tensor bytes = codes.rows(first / 2, ((end * width) + 1) / 2).load();
    const Tensor factors =
        scales.rows(first / block, (((end * width) - 1) / block) + 1).load().converted(DType::Float32);
    int64_t at = first;
    for (float& weight : weights.as<float>()) {
      const uint8_t pair = bytes.as<uint8_t>()[(at / 2) - (first / 2)];
      weight = levels[at % 2 == 0 ? pair >> 4 : pair & 0xF] * factors.as<float>()[(at / block) - (first / block)];
      ++at;
    }
    return weights;
  };
  const Expr weights(n.b, n.b.constant(Constant::computed(DType::Float32, {rows, width}, decode)));
  return n[0].apply(Dense(), {weights.cast(n[0]->dtype())});
}

}  // namespace

Respellings linearRespellings() {
  static const Respelling rows[] = {
      {"Einsum", [](const Reading& n) { return Expr(n.b, n.b.add(Einsum{n.string("equation")}, n.inputs())); }},
      {"Gemm", gemm, Keep::Never},
      {"MatMul", [](const Reading& n) { return matrixProduct(n[0], n[1]); }, Keep::Never},
      {"com.microsoft.MatMulBnb4", matMulBnb4, Keep::Always},
  };
  return rows;
}

}  // namespace ferry::onnx
