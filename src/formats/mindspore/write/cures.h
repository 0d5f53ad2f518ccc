// Ways around the faults of the runtime's memory and shape handling, which concern many primitives alike.
#pragma once

#include "formats/mindspore/write/spelling.h"

namespace ferry::mindspore {

// Reshapes and subgraphs take over their operands' memory and free it, which ends badly for the caller's buffer or the
// file's. So they get a copy of an input of the model, or of a constant.
bool isBorrowed(const Term& term);
Term* detached(Speller& out, Term* x);

// The runtime does not notice when the elements of a shape operand change, and would go on with the old shape.
bool hasUnwatchedSizes(const Call& call);
Terms withWatchedSizes(Speller& out, const Call& call);
// A copy of int32 sizes that makes the ops which read it infer their shapes again whenever it changes.
Term* watched(Speller& out, Term* sizes);
// Whether sizes in the node's attributes are elements of a tensor, rather than the sizes of one.
bool readsSizesFromData(const Node& node);

// Two permutations tag their result NCHW. Later tensors inherit the tag, and image kernels refuse it.
bool mistagsImage(const Call& transposition);
Terms withOneMoreAxis(Speller& out, const Call& transposition);

// An output cannot be a constant. For int64 and plain bytes, whose copies the rules turn into casts that fold away.
Terms computedOutput(Speller& out, const Call& end);

}  // namespace ferry::mindspore
