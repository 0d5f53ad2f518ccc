// What can be known of an op's results before any node exists.
#pragma once

#include "ir/constant.h"
#include "ir/op.h"

namespace ferry {

// Small results are computed now; large ones become views or recipes and stay unread.
// Empty if the op cannot be folded, or if the results would make the file much larger.
std::vector<Constant> foldConstants(const Op& op, const std::vector<Constant>& inputs, const Types& results);

// Partial evaluation: the elements of each result, as Dims. Empty if they do not follow.
std::vector<Shape> foldSizes(const Op& op, std::vector<SizeTensor> inputs, const Types& results);

// Whether results of this size are worth storing in place of the operands.
bool isWithinGrowthBudget(int64_t operandBytes, const Types& results);

}  // namespace ferry
