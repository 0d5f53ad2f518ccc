// The masks of attention: huge negative numbers before a softmax, or only zeros if no sample needed them.
#pragma once

#include "passes/quantize/calibration.h"

namespace ferry {

// If the node adds a mask to the scores of a softmax, the slot of those scores. Any number far enough below them masks
// as well as a huge one, so the sum may saturate.
std::optional<size_t> maskedScoresOf(const Node& node, const Calibration& calibration);

// The scores' range, extended downwards until a score that saturates there gets no weight from the softmax.
Element elementForMasking(const Value* scores, DType dtype, const Calibration& calibration);

// The nodes that a mask passes on its way to this one, which comes last. None if there is no mask.
std::vector<const Node*> stepsFromMaskTo(const Node& node, const Calibration& calibration);

}  // namespace ferry
