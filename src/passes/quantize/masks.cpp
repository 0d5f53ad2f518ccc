#include "passes/quantize/masks.h"

#include "ops/binary.h"
#include "ops/normalization.h"
#include "ops/unary.h"

namespace ferry {
namespace {

bool passesMasks(const Op& op) {
  if (const auto* binary = op.as<Binary>())
    return binary->isArithmetic() || binary->isAnyOf({Binary::Min, Binary::Max});
  return op.kind().moves > 0 || op.as<Clip>() || op.as<Select>();
}

bool addSteps(const Node& node, int mostSteps, const Calibration& calibration, std::vector<const Node*>& steps) {
  bool isMasked = false;
  for (const Value* input : node.inputs()) {
    const Histogram& seen = calibration.histograms[input->id()];
    const Node* before = input->producer();
    const bool mayBeMask = seen.isWild() || (seen.isBlank() && !input->constant());
    const bool mayPassMask = mostSteps > 0 && before && passesMasks(before->op());
    if (mayBeMask || (mayPassMask && addSteps(*before, mostSteps - 1, calibration, steps))) isMasked = true;
  }
  if (isMasked) steps.push_back(&node);
  return isMasked;
}

}  // namespace

std::optional<size_t> maskedScoresOf(const Node& node, const Calibration& calibration) {
  const std::vector<Use>& uses = node.output()->uses();
  if (node.op() != Binary{Binary::Add} || uses.size() != 1 || !uses[0].node) return std::nullopt;
  if (!uses[0].node->is<Softmax>() || uses[0].node->as<Softmax>()->log) return std::nullopt;
  for (size_t slot = 0; slot < 2; ++slot) {
    const Histogram& scores = calibration.histograms[node.input(slot)->id()];
    if (!scores.hasRange() || !calibration.histograms[node.input(1 - slot)->id()].isMask()) continue;
    // A second mask among the scores would have been clipped.
    const Node* before = node.input(slot)->producer();
    if (!before || !passesMasks(before->op()) || stepsFromMaskTo(*before, calibration).empty()) return slot;
  }
  return std::nullopt;
}

Element elementForMasking(const Value* scores, DType dtype, const Calibration& calibration) {
  constexpr double margin = 10;
  const Clamp range = calibration.histograms[scores->id()].bestRange({}, false);
  return elementFor(dtype, range.min - margin, range.max);
}

std::vector<const Node*> stepsFromMaskTo(const Node& node, const Calibration& calibration) {
  constexpr int mostSteps = 5;
  std::vector<const Node*> steps;
  addSteps(node, mostSteps, calibration, steps);
  return steps;
}

}  // namespace ferry
