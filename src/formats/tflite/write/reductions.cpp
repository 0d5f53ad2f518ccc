// Spellings of the ops that summarise, rank or normalise along axes.
#include <array>
#include <cmath>

#include "base/text.h"
#include "formats/tflite/op_codes.h"
#include "formats/tflite/write/spelling.h"
#include "ops/normalization.h"
#include "ops/spectrum.h"

namespace ferry::tflite {
namespace {

using enum Code;

Choice alongLastAxis(Code code, const Ints& axes, const Node& node) {
  if (axes == Ints{node.input()->rank() - 1}) return code;
  return lacks(Limit::Axis, text(nameOf(code), " but along the last axis"));
}

Choice chooseReduce(const Node& node) { return codeAmong(reduceCodes, node.as<Reduce>()->kind, node); }

void emitReduce(SubgraphWriter& out, Code code, const Node& node) {
  const Reduce& op = *node.as<Reduce>();
  out.add(code, {node.input(), out.ints(op.axes)}, schema::CreateReducerOptions(out.builder, op.keepsAxes));
}

Choice chooseArgReduce(const Node& node) { return node.as<ArgReduce>()->kind == ArgReduce::Max ? ARG_MAX : ARG_MIN; }

void emitArgReduce(SubgraphWriter& out, Code code, const Node& node) {
  const TensorType index = tensorTypeOf(node.output()->dtype());
  out.add(code, {node.input(), out.scalar(node.as<ArgReduce>()->axis)},
          code == ARG_MAX ? Options(schema::CreateArgMaxOptions(out.builder, index))
                          : Options(schema::CreateArgMinOptions(out.builder, index)));
}

Choice chooseTopK(const Node& node) {
  if (!node.as<TopK>()->largest) return lacks(Limit::Attribute, "TOPK_V2 for the smallest elements");
  return alongLastAxis(TOPK_V2, {node.as<TopK>()->axis}, node);
}

void emitTopK(SubgraphWriter& out, Code code, const Node& node) {
  out.add(code, {node.input(), out.sizes({node.as<TopK>()->count}, DType::Int32, Ints())});
}

void emitCumSum(SubgraphWriter& out, Code code, const Node& node) {
  const CumSum& op = *node.as<CumSum>();
  out.add(code, {node.input(), out.scalar(op.axis)},
          schema::CreateCumsumOptions(out.builder, op.exclusive, op.reverse));
}

Choice chooseSoftmax(const Node& node) {
  const Softmax& op = *node.as<Softmax>();
  return alongLastAxis(op.log ? LOG_SOFTMAX : SOFTMAX, {op.axis}, node);
}

void emitSoftmax(SubgraphWriter& out, Code code, const Node& node) {
  out.add(code, {node.input()}, code == SOFTMAX ? Options(schema::CreateSoftmaxOptions(out.builder, 1)) : Options());
}

// Circle's norms take a constant vector along the last axis.
bool runsAlongLastAxis(const Value* parameter, const Node& node) {
  const Dim count = elementCount(parameter->shape());
  return parameter->constant() && parameter->rank() > 0 && parameter->dim(-1) == count &&
         count == node.input()->dim(-1);
}

Choice chooseNormalize(const Node& node) {
  const Normalize& op = *node.as<Normalize>();
  const size_t count = node.inputs().size();
  if (op.kind == Normalize::L2) {
    if (count > 1) return lacks(Limit::ExtraOperand, "L2_NORMALIZATION with a scale");
    if (std::abs((op.epsilon / l2Epsilon) - 1) > 1e-3) return lacks(Limit::Op, "L2_NORMALIZATION with this epsilon");
    return alongLastAxis(L2_NORMALIZATION, op.axes, node);
  }
  for (size_t slot = 1; slot < count; ++slot)
    if (!runsAlongLastAxis(node.input(slot), node)) return lacks(Limit::Op, op.label());
  const int64_t rank = node.input()->rank();
  if (!node.input()->dim(-1).isStatic() || rank < 3 || rank > 4) return lacks(Limit::Op, op.label());
  if (op.kind == Normalize::Rms && count < 3 && op.axes == Ints{rank - 1}) return RMS_NORM;
  if (op.kind == Normalize::Standard && rank == 4 && op.axes == Ints{1, 2}) return INSTANCE_NORM;
  return lacks(Limit::Op, op.label());
}

void emitNormalize(SubgraphWriter& out, Code code, const Node& node) {
  if (code == L2_NORMALIZATION) return out.add(code, {node.input()}, schema::CreateL2NormOptions(out.builder));
  const Ints shape{node.input()->dim(-1).value()};
  const auto parameter = [&](size_t slot, double neutral) {
    if (slot < node.inputs().size()) return out.constant(node.input(slot)->constant()->reshaped(shape));
    return out.constant(Tensor::ofReals(DType::Float32, shape, {neutral}));
  };
  const auto epsilon = static_cast<float>(node.as<Normalize>()->epsilon);
  if (code == RMS_NORM)
    return out.add(code, {node.input(), parameter(1, 1)}, schema::CreateRmsNormOptions(out.builder, epsilon));
  out.add(code, {node.input(), parameter(1, 1), parameter(2, 0)},
          schema::CreateInstanceNormOptions(out.builder, epsilon));
}

Choice chooseResponseNorm(const Node& node) {
  const LocalResponseNorm& op = *node.as<LocalResponseNorm>();
  if (op.before != op.after) return lacks(Limit::Op, "normalisation over an even number of neighbours");
  return alongLastAxis(LOCAL_RESPONSE_NORMALIZATION, {op.axis}, node);
}

void emitResponseNorm(SubgraphWriter& out, Code code, const Node& node) {
  const LocalResponseNorm& op = *node.as<LocalResponseNorm>();
  out.add(code, {node.input()},
          schema::CreateLocalResponseNormalizationOptions(out.builder, narrow(op.before), static_cast<float>(op.bias),
                                                          static_cast<float>(op.alpha), static_cast<float>(op.beta)));
}

Choice chooseSpectrum(const Node& node) {
  const int64_t length = node.as<Spectrum>()->length;
  if (length > 1 && (length & (length - 1)) == 0) return RFFT2D;
  return lacks(Limit::Op, "RFFT2D but for powers of two");
}

// A 2-D transform of one row, whose complex result is then taken apart.
void emitSpectrum(SubgraphWriter& out, Code code, const Node& node) {
  const Shape& signal = node.input()->shape();
  const Shape batch = part(signal, 0, std::ssize(signal) - 1);
  const Shape bins = joined(batch, {1, node.output()->dim(-2)});
  const Type row(DType::Float32, joined(batch, {1, signal.back()}));
  const TensorIndex rows = out.compute(row, RESHAPE, {node.input(), out.newShape(row.shape(), DType::Int32)});
  const TensorIndex spectrum = out.temporary({DType::Other, bins}, {.type = TensorType::COMPLEX64});
  out.add(code, {rows, out.ints(Ints{1, node.as<Spectrum>()->length})}, {spectrum});
  const OperandList parts{out.compute({DType::Float32, bins}, REAL, {spectrum}),
                          out.compute({DType::Float32, bins}, IMAG, {spectrum})};
  const TensorIndex pairs = out.compute({DType::Float32, joined(bins, {2})}, PACK, parts,
                                        schema::CreatePackOptions(out.builder, 2, narrow(std::ssize(bins))));
  out.add(RESHAPE, {pairs, out.newShape(node.output()->shape(), DType::Int32)});
}

constexpr auto spellings = std::to_array<Spelling>({
    {&kindOf<Reduce>, chooseReduce, emitReduce},
    {&kindOf<ArgReduce>, chooseArgReduce, emitArgReduce},
    {&kindOf<TopK>, chooseTopK, emitTopK},
    {&kindOf<CumSum>, always<CUMSUM>, emitCumSum},
    {&kindOf<Softmax>, chooseSoftmax, emitSoftmax},
    {&kindOf<Normalize>, chooseNormalize, emitNormalize},
    {&kindOf<LocalResponseNorm>, chooseResponseNorm, emitResponseNorm},
    {&kindOf<Spectrum>, chooseSpectrum, emitSpectrum},
});

}  // namespace

std::span<const Spelling> reductionSpellings() { return spellings; }

}  // namespace ferry::tflite
