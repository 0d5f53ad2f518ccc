// A matrix of small integers with a scale for each block of a row: real = (step - zero point) * scale.
//
// The graph holds it as a float32 Constant that remembers its blocks. So every rule, kernel and writer can take it as
// the floats that it stands for, and a writer that has such a type asks for the blocks.
#pragma once

#include "ir/constant.h"

namespace ferry {

struct BlockWeights {
  Constant steps;                      // int8 [rows, columns]
  Constant scales;                     // float16 or float32 [rows, blocks]; positive, and within float16's range
  std::optional<Constant> zeroPoints;  // int8 [rows, blocks]
  int bits = 4;                        // of each step and zero point
  bool roundsInputs = true;            // whether a layer may round its input to 8 bits, as the fast kernels do

  int64_t blockSize() const { return steps.shape()[1] / scales.shape()[1]; }
  BlockWeights rows(int64_t begin, int64_t end) const;
};

// The same numbers, from a file's blocks whose scales may be anything. Nothing if those are not finite, or all tiny.
std::optional<BlockWeights> withPositiveScales(const BlockWeights& blocks);

// The floats alone.
Constant widened(const BlockWeights& blocks);

}  // namespace ferry
