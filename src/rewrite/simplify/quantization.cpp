// Shortens chains of ops that change a value's quantization.
//
// A flip turns int8 into uint8 or back, with the zero point moved along, and loses nothing. Legalising leaves flips
// around each op that a runtime has for one of the two types only; here they meet and cancel.
#include "ir/builder.h"
#include "ir/core_ops.h"
#include "ir/kernel.h"
#include "ops/conversion.h"
#include "rewrite/rule.h"

namespace ferry {
namespace {

bool holdSameReals(const Element& a, const Element& b) {
  if (!a.isPerTensor() || !b.isPerTensor() || byteSize(a.dtype) != byteSize(b.dtype)) return false;
  const auto offset = [](const Element& element) {
    return static_cast<double>(element.quantization->zeroPoints[0]) - lowestOf(element.dtype);
  };
  return a.quantization->scales == b.quantization->scales && a.quantization->bits == b.quantization->bits &&
         offset(a) == offset(b);
}

bool isFlip(const Node& node) { return holdSameReals(node.input()->element(), node.output()->element()); }

Rule mergeRelabellings() {
  const Capture x;
  return stepOver("merge-relabellings", op<Reinterpret>(op<Reinterpret>(x)),
                  [=](const Match& m, Builder& b) { return b.add(m.root().op(), {m[x]}); });
}

Rule requantizeDirectly() {
  const Capture x;
  return stepOver("requantize-directly", op<Quantize>(op<Dequantize>(x)), [=](const Match& m, Builder& b) -> Rewritten {
    if (m[x]->element() == m.root().output()->element()) return m[x];
    return m[x]->element().isPerTensor() ? b.add(m.root().op(), {m[x]}) : Rewritten();
  });
}

Rule skipFlip() {
  const Capture x, inner;
  const Pattern quantized = as(inner, op<Quantize>(x));
  return stepOver("skip-flip", either(op<Quantize>(quantized), op<Dequantize>(quantized)),
                  [=](const Match& m, Builder& b) -> Rewritten {
                    const bool absorbs = isFlip(m.root()) && m[inner]->uses().size() == 1;
                    if (!isFlip(m.node(inner)) && !absorbs) return {};
                    return m[x]->element() == m.root().output()->element() ? m[x] : b.add(m.root().op(), {m[x]});
                  });
}

Pattern anyMove() {
  return opPattern(nullptr, {}, [](const Op& op) { return op.kind().moves > 0; });
}

// The move, with its data in another element.
Value* moved(Builder& b, const Node& move, Value* data) {
  if (!copiesElements(move.op(), typesOf(move.inputs())) || move.outputs().size() != 1) return nullptr;
  Values operands = move.inputs();
  operands[0] = data;
  for (size_t i = 1; i < operands.size() && i < move.op().kind().moves; ++i) {
    if (!operands[i]->constant()) return nullptr;
    operands[i] = b.add(Quantize{data->element()}, {operands[i]});
  }
  return b.add(move.op(), operands);
}

// Moves run in int8, so flips to it travel up and flips from it travel down.
Rule hoistFlip() {
  const Capture move;
  const auto rewrite = [=](const Match& m, Builder& b) -> Rewritten {
    if (!isFlip(m.root()) || m.root().output()->dtype() != DType::Int8 || !m.node(move).input()->producer()) return {};
    return moved(b, m.node(move), b.add(m.root().op(), {m.node(move).input()}));
  };
  return {.name = "hoist-flip", .pattern = op<Quantize>(as(move, anyMove())), .rewrite = rewrite, .isExact = true};
}

Rule sinkFlip() {
  return stepOver("sink-flip", anyMove(), [](const Match& m, Builder& b) -> Rewritten {
    const Value* flipped = m.root().input();
    if (!flipped->producedBy<Quantize>() || !isFlip(*flipped->producer()) || flipped->dtype() != DType::UInt8)
      return {};
    Value* result = flipped->uses().size() == 1 ? moved(b, m.root(), flipped->producer()->input()) : nullptr;
    return result ? b.add(flipped->producer()->op(), {result}) : Rewritten();
  });
}

}  // namespace

std::vector<Simplification> quantizationSimplifications() {
  return {mergeRelabellings(), requantizeDirectly(), skipFlip(), hoistFlip(), sinkFlip()};
}

}  // namespace ferry
