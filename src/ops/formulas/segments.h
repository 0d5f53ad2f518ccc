// Formulas over groups of rows, sequences and diagonals, which several formats have as ops.
#pragma once

#include "ops/formulas/expr.h"
#include "ops/indexing.h"

namespace ferry {

// Row i of the result combines the parts of x whose id is i. The ids have x's leading axes, and those out of range are
// dropped. A row that no id names is the neutral element: for Min and Max, the type's finite end.
Expr combineSegments(const Expr& x, const Expr& ids, const Dim& count, Combine combine);
// One more than the highest in a vector of ids.
Dim segmentCount(const Expr& ids);

// Reverses the first lengths[i] steps of batch entry i.
Expr reverseSequence(const Expr& x, const Expr& lengths, int64_t stepAxis, int64_t batchAxis);

// Bool [rows, columns]: true from `below` diagonals under the main one to `above` diagonals over it.
Expr bandMask(Builder& b, const Dim& rows, const Dim& columns, const Dim& below, const Dim& above);

}  // namespace ferry
