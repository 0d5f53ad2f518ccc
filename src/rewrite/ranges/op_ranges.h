// The range of an op's results, from those of its operands.
#pragma once

#include "rewrite/ranges/size_ranges.h"

namespace ferry {

Range rangeOfConstant(const Constant& constant);

// Whether the operands' ranges say anything about the results. If not, the two below may be given any ranges.
bool followsOperands(const Node& node);

// What the arithmetic of the first result reaches in numbers of any size: before it wraps, before an activation, and
// for a mean before the division.
Range unwrappedRange(const Node& node, std::span<const Range> operands, SizeRanges& sizes);

Range resultRange(const Node& node, size_t result, std::span<const Range> operands, SizeRanges& sizes);

}  // namespace ferry
