#include "formats/tflite/write/runtime.h"

#include <algorithm>

#include "base/error.h"
#include "ir/core_ops.h"

namespace ferry::tflite {
namespace {

// The value whose element type picks the kernel.
const Value& subjectOf(Code code, const Node& node) {
  const bool isResult = code == Code::SELECT_V2 || code == Code::ONE_HOT || node.inputs().empty();
  return isResult ? *node.output() : *node.input();
}

DType nearestAmong(TypeSet offered, DType dtype) {
  const bool isWide = byteSize(dtype) > 4 || dtype == DType::UInt32;
  if (isFloat(dtype)) return DType::Float32;
  if (isWide && (offered & types::i64)) return DType::Int64;
  return offered & types::i32 ? DType::Int32 : DType::Float32;
}

}  // namespace

TypeSet typeSetOf(const Element& element) {
  return element.isQuantized() ? types::quantized(element.dtype) : types::plain(element.dtype);
}

const Kernel* Runtime::kernelFor(Code code) const {
  const auto found = std::ranges::find(kernels, code, &Kernel::code);
  return found == kernels.end() ? nullptr : &*found;
}

Verdict Runtime::judge(Code code, const Node& node) const {
  const Kernel* kernel = kernelFor(code);
  if (!kernel) return Refusal{Limit::Op, text(name, " has no ", nameOf(code))};
  if (node.is<Opaque>() || !node.subgraphs.empty()) return std::nullopt;
  const Element& element = subjectOf(code, node).element();
  if (!(kernel->types & typeSetOf(element))) {
    const std::string reason =
        text(name, " has no ", nameOf(code), " for ", element.isQuantized() ? "quantized " : "", element.dtype);
    if (element.isQuantized()) return Refusal{Limit::Quantization, reason};
    return Refusal{Limit::ElementType, reason, nearestAmong(kernel->types, element.dtype)};
  }
  if (Verdict refusal = judgeRanks(*kernel, node)) return refusal;
  return quirks ? quirks(code, node) : std::nullopt;
}

Verdict Runtime::judgeRanks(const Kernel& kernel, const Node& node) const {
  const auto exceeds = [&](const Value* value) { return value->type().isRanked() && value->rank() > kernel.maxRank; };
  const bool isTooLow = kernel.minRank > 0 && node.input()->rank() < kernel.minRank;
  if (!isTooLow && std::ranges::none_of(node.inputs(), exceeds) && std::ranges::none_of(node.outputs(), exceeds))
    return std::nullopt;
  return Refusal{
      .limit = Limit::Rank,
      .reason = text(name, "'s ", nameOf(kernel.code), " takes ", kernel.minRank, " to ", kernel.maxRank, " axes"),
      .minRank = kernel.minRank,
      .maxRank = kernel.maxRank};
}

}  // namespace ferry::tflite
