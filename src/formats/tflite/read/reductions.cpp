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

int64_t lastAxisOf(const Reading& n) { return resolveAxis(-1, n[0]->rank()); }

Values readReduce(const Reading& n) {
  // An axis may be named twice.
  Ints axes;
  for (const int64_t axis : n[0]->rank() > 0 ? n.ints(1) : Ints()) axes.push_back(resolveAxis(axis, n[0]->rank()));
  std::ranges::sort(axes);
  axes.erase(std::ranges::unique(axes).begin(), axes.end());
  return {n[0].apply(Reduce{meaningOf(reduceCodes, n.op.code), axes, n.flag("keep_dims")})};
}

Values readArgReduce(const Reading& n) {
  return {n[0].apply(
      ArgReduce{n.op.code == ARG_MAX ? ArgReduce::Max : ArgReduce::Min, n.axis(1, n[0]->rank()), n.resultType()})};
}

Values readTopK(const Reading& n) {
  n.keepScale();
  const Values results = n.b.addAll(TopK{lastAxisOf(n), n.extent(1)}, {n[0]});
  return {results[0], Expr(n.b, results[1]).cast(n.resultType(1))};
}

Values readCumSum(const Reading& n) {
  return {n[0].apply(CumSum{n.axis(1, n[0]->rank()), n.flag("exclusive"), n.flag("reverse")})};
}

Expr scaled(const Expr& x, double factor) {
  if (factor == 1) return x;
  if (!x->isQuantized()) return x * factor;
  Quantization parameters = *x->element().quantization;
  for (double& scale : parameters.scales) scale = static_cast<float>(scale * factor);
  return x.apply(Reinterpret{{x->dtype(), std::move(parameters)}});
}

Values readSoftmax(const Reading& n) {
  const double beta = n.op.code == SOFTMAX ? n.real("beta") : 1;
  return {scaled(n[0], beta).apply(Softmax{lastAxisOf(n), n.op.code == LOG_SOFTMAX})};
}

Values readL2Normalization(const Reading& n) {
  const Expr unit = n[0].apply(Normalize{Normalize::L2, {lastAxisOf(n)}, l2Epsilon});
  return {activated(unit, n.activation())};
}

Values readResponseNorm(const Reading& n) {
  return {n[0].apply(LocalResponseNorm{lastAxisOf(n), n.integer("radius"), n.integer("radius"), n.real("bias"),
                                       n.real("alpha"), n.real("beta")})};
}

// The input is [batch, height, width, channels] or [batch, channels, steps].
Values readInstanceNorm(const Reading& n) {
  const int64_t rank = n[0]->rank();
  if (rank != 3) checkRank("input", n[0]->type(), 4);
  const auto perChannel = [&](size_t index) -> Value* {
    return rank == 3 ? n[index].alongAxis(1, rank) : n[index].reshape({-1});
  };
  const Normalize norm{Normalize::Standard, rank == 3 ? Ints{2} : Ints{1, 2}, n.real("epsilon")};
  return {activated(n[0].apply(norm, {perChannel(1), perChannel(2)}), n.activation())};
}

Values readRmsNorm(const Reading& n) {
  return n.b.addAll(Normalize{Normalize::Rms, {lastAxisOf(n)}, n.real("epsilon")}, n.inputs());
}

// x * cos + (-second half, first half) * sin. ONE's kernels read only the first row of each table, so
// longer tables pass through.
Values readRope(const Reading& n) {
  const Dim& size = n[0]->dim(-1);
  if (n.integer("mode") != 0 || elementCount(n[1]->shape()) != size || elementCount(n[2]->shape()) != size)
    return passThrough(n);
  const Dim half = floorDiv(size, 2);
  const Expr turned = concat(n.b, {-n[0].narrow(-1, half, half), n[0].narrow(-1, 0, half)}, lastAxisOf(n));
  return {n[0] * n[2].reshape({size}) + turned * n[1].reshape({size})};
}

Values readRfft2d(const Reading& n) {
  const Ints lengths = n.ints(1);
  if (lengths.size() != 2 || lengths[0] < 1) invalid("its lengths, ", lengths, ", are not two sizes");
  const Expr rows = n[0].apply(Spectrum{lengths[1]});
  if (lengths[0] == 1) return {rows.narrow(-3, 0, 1)};
  return {joinParts(n.b, dft(n.b, partsOf(rows), resolveAxis(-2, n[0]->rank()), lengths[0], lengths[0]))};
}

Values readComplexPart(const Reading& n) {
  if (n.op.inputTensor(0).type() != TensorType::COMPLEX64) invalid("its input is not complex");
  if (n.op.code != COMPLEX_ABS) return {n[0].narrow(-1, n.op.code == REAL ? 0 : 1, 1).squeeze({-1})};
  return {n[0].unary(Unary::Square).reduce(Reduce::Sum, {lastAxisOf(n)}, false).unary(Unary::Sqrt)};
}

}  // namespace

OperatorReaders reductionReaders() {
  OperatorReaders readers{
      {ARG_MAX, 2, 2, readArgReduce, Options::ArgMaxOptions},
      {ARG_MIN, 2, 2, readArgReduce, Options::ArgMinOptions},
      {TOPK_V2, 2, 2, readTopK},
      {CUMSUM, 2, 2, readCumSum, Options::CumsumOptions},
      {SOFTMAX, 1, 1, readSoftmax, Options::SoftmaxOptions},
      {LOG_SOFTMAX, 1, 1, readSoftmax},
      {L2_NORMALIZATION, 1, 1, readL2Normalization, Options::L2NormOptions},
      {LOCAL_RESPONSE_NORMALIZATION, 1, 1, readResponseNorm, Options::LocalResponseNormalizationOptions},
      {INSTANCE_NORM, 3, 3, readInstanceNorm, Options::InstanceNormOptions},
      {RMS_NORM, 2, 3, readRmsNorm, Options::RmsNormOptions},
      {ROPE, 3, 3, readRope, Options::RoPEOptions},
      {RFFT2D, 2, 2, readRfft2d},
      {REAL, 1, 1, readComplexPart},
      {IMAG, 1, 1, readComplexPart},
      {COMPLEX_ABS, 1, 1, readComplexPart},
  };
  for (const auto& row : reduceCodes) readers.push_back({row.code, 2, 2, readReduce, Options::ReducerOptions});
  return readers;
}

}  // namespace ferry::tflite
