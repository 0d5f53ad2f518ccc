// Readers of the operators that summarise, rank, normalise or transform along axes.
#include <algorithm>

#include "formats/tflite/op_codes.h"
#include "formats/tflite/read/reading.h"
#include "ops/checks/layers.h"
#include "ops/conversion.h"
#include "ops/formulas/fourier.h"
#include "ops/normalization.h"
#include "ops/spectrum.h"

namespace ferry::tflite {
namespace {

using enum Code;

int64_t lastAxisOf(const Reading& op) { return resolveAxis(-1, op[0]->rank()); }

Values readReduce(const Reading& op) {
  // An axis may be named twice.
  Ints axes;
  for (const int64_t axis : op[0]->rank() > 0 ? op.ints(1) : Ints()) axes.push_back(resolveAxis(axis, op[0]->rank()));
  std::ranges::sort(axes);
  axes.erase(std::ranges::unique(axes).begin(), axes.end());
  return {op[0].apply(Reduce{meaningOf(reduceCodes, op.code), axes, op.options<schema::ReducerOptions>().keep_dims()})};
}

Values readArgReduce(const Reading& op) {
  return {op[0].apply(ArgReduce{op.code == ARG_MAX ? ArgReduce::Max : ArgReduce::Min, op.axis(1), op.resultType()})};
}

Values readTopK(const Reading& op) {
  op.keepScale();
  const Values results = op.b.addAll(TopK{lastAxisOf(op), max(op.size(1), 0)}, {op[0]});
  return {results[0], Expr(op.b, results[1]).cast(op.resultType(1))};
}

Values readCumSum(const Reading& op) {
  const auto& options = op.options<schema::CumsumOptions>();
  return {op[0].apply(CumSum{op.axis(1), options.exclusive(), options.reverse()})};
}

Expr scaled(const Expr& x, double factor) {
  if (!x->isQuantized() || factor == 1) return factor == 1 ? x : x * factor;
  Quantization parameters = *x->element().quantization;
  for (double& scale : parameters.scales) scale = static_cast<float>(scale * factor);
  return x.apply(Reinterpret{{x->dtype(), std::move(parameters)}});
}

Values readSoftmax(const Reading& op) {
  const double beta = op.code == SOFTMAX ? op.options<schema::SoftmaxOptions>().beta() : 1;
  return {scaled(op[0], beta).apply(Softmax{lastAxisOf(op), op.code == LOG_SOFTMAX})};
}

Values readL2Normalization(const Reading& op) {
  const Expr unit = op[0].apply(Normalize{Normalize::L2, {lastAxisOf(op)}, l2Epsilon});
  return {activated(unit, op.options<schema::L2NormOptions>().fused_activation_function())};
}

Values readResponseNorm(const Reading& op) {
  const auto& options = op.options<schema::LocalResponseNormalizationOptions>();
  return {op[0].apply(LocalResponseNorm{lastAxisOf(op), options.radius(), options.radius(), options.bias(),
                                        options.alpha(), options.beta()})};
}

// Images have their channels last, and sequences before the steps.
Values readInstanceNorm(const Reading& op) {
  const auto& options = op.options<schema::InstanceNormOptions>();
  const int64_t rank = op[0]->rank();
  if (rank != 3) checkRank("input", op[0]->type(), 4);
  const auto perChannel = [&](size_t index) -> Value* {
    return rank == 3 ? op[index].alongAxis(1, rank) : op[index].reshape({-1});
  };
  const Normalize norm{Normalize::Standard, rank == 3 ? Ints{2} : Ints{1, 2}, options.epsilon()};
  return {activated(op[0].apply(norm, {perChannel(1), perChannel(2)}), options.fused_activation_function())};
}

Values readRmsNorm(const Reading& op) {
  return op.b.addAll(Normalize{Normalize::Rms, {lastAxisOf(op)}, op.options<schema::RmsNormOptions>().epsilon()},
                     op.inputs());
}

// x * cos + (-second half, first half) * sin. ONE's kernels read a single row of each table, so only that is certain.
Values readRope(const Reading& op) {
  const Dim& size = op[0]->dim(-1);
  if (op.options<schema::RoPEOptions>().mode() != 0 || elementCount(op[1]->shape()) != size ||
      elementCount(op[2]->shape()) != size)
    return passThrough(op);
  const Dim half = floorDiv(size, 2);
  const Expr turned = concat(op.b, {-op[0].narrow(-1, half, half), op[0].narrow(-1, 0, half)}, lastAxisOf(op));
  return {op[0] * op[2].reshape({size}) + turned * op[1].reshape({size})};
}

Values readRfft2d(const Reading& op) {
  const Ints lengths = op.ints(1);
  if (lengths.size() != 2 || lengths[0] < 1) invalid("its lengths, ", lengths, ", are not two sizes");
  const Expr rows = op[0].apply(Spectrum{lengths[1]});
  if (lengths[0] == 1) return {rows.narrow(-3, 0, 1)};
  return {joinParts(op.b, dft(op.b, partsOf(rows), resolveAxis(-2, op[0]->rank()), lengths[0], lengths[0]))};
}

Values readComplexPart(const Reading& op) {
  if (op.inputTensor(0).type() != TensorType::COMPLEX64) invalid("its input is not complex");
  if (op.code != COMPLEX_ABS) return {op[0].narrow(-1, op.code == REAL ? 0 : 1, 1).squeeze({-1})};
  return {op[0].unary(Unary::Square).reduce(Reduce::Sum, {lastAxisOf(op)}, false).unary(Unary::Sqrt)};
}

}  // namespace

OperatorReaders reductionReaders() {
  OperatorReaders readers{
      {ARG_MAX, 2, 2, readArgReduce},
      {ARG_MIN, 2, 2, readArgReduce},
      {TOPK_V2, 2, 2, readTopK},
      {CUMSUM, 2, 2, readCumSum},
      {SOFTMAX, 1, 1, readSoftmax},
      {LOG_SOFTMAX, 1, 1, readSoftmax},
      {L2_NORMALIZATION, 1, 1, readL2Normalization},
      {LOCAL_RESPONSE_NORMALIZATION, 1, 1, readResponseNorm},
      {INSTANCE_NORM, 3, 3, readInstanceNorm},
      {RMS_NORM, 2, 3, readRmsNorm},
      {ROPE, 3, 3, readRope},
      {RFFT2D, 2, 2, readRfft2d},
      {REAL, 1, 1, readComplexPart},
      {IMAG, 1, 1, readComplexPart},
      {COMPLEX_ABS, 1, 1, readComplexPart},
  };
  for (const auto& row : reduceCodes) readers.push_back({row.code, 2, 2, readReduce});
  return readers;
}

}  // namespace ferry::tflite
