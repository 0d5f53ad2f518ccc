// Changes of element type.
#include "ops/conversion.h"

#include <algorithm>
#include <array>

#include "formats/mindspore/data_types.h"
#include "formats/mindspore/write/spelling.h"
#include "ir/core_ops.h"

namespace ferry::mindspore {
namespace {

using enum DType;

TensorIndex quantizingCast(Emitter& e, TensorIndex x, DType from, const Element& to) {
  return e.add({fb::Kind::QuantDTypeCast, fb::CreateQuantCast(e.out(), codeOf(from), codeOf(to.dtype))}, {x}, to);
}

Verdict judgeCast(const Node& node) {
  static constexpr auto pairs = std::to_array<std::pair<DType, DType>>({{Bool, Int32},
                                                                        {Bool, Float32},
                                                                        {Int8, Float32},
                                                                        {UInt8, Float32},
                                                                        {Int32, Int64},
                                                                        {Int32, Float32},
                                                                        {Int64, Int32},
                                                                        {Int64, Float32},
                                                                        {Float32, Bool},
                                                                        {Float32, Int8},
                                                                        {Float32, UInt8},
                                                                        {Float32, Int32},
                                                                        {Float32, Int64},
                                                                        {Float32, Float32}});
  const std::pair wanted{storedAs(node.input()->element()).dtype, storedAs(node.output()->element()).dtype};
  if (std::ranges::find(pairs, wanted) != pairs.end()) return {};
  return refusal(Limit::ElementType, text("from ", node.input()->dtype(), " to ", node.output()->dtype()));
}

TensorIndices emitCast(Emitter& e, const Node& node) {
  const TensorIndex x = e.tensor(node.input());
  const DType to = storedAs(node.output()->element()).dtype;
  if (node.input()->dtype() == Int8) return {quantizingCast(e, x, Int8, Float32)};
  // The quantizing cast rounds, so the fraction goes first.
  if (to == Int8) return {quantizingCast(e, e.cast(e.cast(x, Int32), Float32), Float32, Int8)};
  return {e.cast(x, to)};
}

Verdict checkBytes(const Element& element) {
  if (element == Float32) return {};
  if (element.isPerTensor() && byteSize(element.dtype) == 1) return {};
  return refusal(Limit::Quantization, text("on ", element.dtype, " with these scales"));
}

Verdict judgeQuantize(const Node& node) {
  const Element& to = node.output()->element();
  if (to.quantization->bits > 0) return refusal(Limit::Quantization, "to fewer than 8 bits");
  if (Verdict verdict = checkBytes(to)) return verdict;
  return checkBytes(node.input()->element());
}

// Between int8 and uint8 the kernel only shifts by 128.
bool onlyChangesSign(const Element& from, const Element& to) {
  const int64_t shift = to.quantization->zeroPoints[0] - from.quantization->zeroPoints[0];
  return from.quantization->scales == to.quantization->scales && shift == (to.dtype == UInt8 ? 128 : -128);
}

TensorIndices emitQuantize(Emitter& e, const Node& node) {
  const Element& from = node.input()->element();
  const Element& to = node.output()->element();
  const TensorIndex x = e.tensor(node.input());
  if (!from.isQuantized() || (from.dtype != to.dtype && onlyChangesSign(from, to)))
    return {quantizingCast(e, x, from.dtype, to)};
  return {quantizingCast(e, quantizingCast(e, x, from.dtype, Float32), Float32, to)};
}

// The runtime widens half-precision weights as it loads. It fails to load integer weights under float kernels.
Verdict judgeDequantize(const Node& node) {
  const Value* x = node.input();
  if (!x->constant()) return checkBytes(storedAs(x->element()));
  if (x->dtype() == Float16 && !node.output()->isOutput()) return {};
  return refusal(Limit::NotConstant, "on weights");
}

TensorIndices emitDequantize(Emitter& e, const Node& node) {
  Value* x = node.input();
  if (x->constant()) return {};
  return {x->isQuantized() ? quantizingCast(e, e.tensor(x), x->dtype(), Float32) : e.cast(e.tensor(x), Float32)};
}

Verdict judgeReinterpret(const Node& node) {
  const auto isByte = [](const Value* value) { return value->dtype() == Int8 || value->dtype() == UInt8; };
  if (isByte(node.input()) && node.input()->dtype() == node.output()->dtype()) return checkRank(node, 1, 6);
  return refusal(Limit::Attribute, text("from ", node.input()->dtype(), " to ", node.output()->dtype()));
}

// Transpose is the one kernel that copies both kinds of bytes without looking at their scales.
TensorIndices emitReinterpret(Emitter& e, const Node& node) {
  Value* x = node.input();
  return {e.transpose(e.tensor(x), x->shape(), sequence(0, x->rank()))};
}

}  // namespace

std::vector<Spelling> conversionSpellings() {
  return {{&kindOf<Cast>, unchecked, highestRank, judgeCast, emitCast},
          {&kindOf<Quantize>, unchecked, highestRank, judgeQuantize, emitQuantize},
          {&kindOf<Dequantize>, unchecked, highestRank, judgeDequantize, emitDequantize},
          {&kindOf<Reinterpret>, unchecked, highestRank, judgeReinterpret, emitReinterpret}};
}

}  // namespace ferry::mindspore
