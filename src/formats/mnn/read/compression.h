// The encodings of a convolution's weights. All are decoded only while the output streams.
#pragma once

#include "ir/constant.h"
#include "schema/mnn_generated.h"

namespace ferry::mnn {

// As many elements as the bytes hold.
Constant vectorOf(DType dtype, const SourcePtr& bytes);

using ShapeForCount = std::function<Ints(int64_t count)>;

struct Expanded {
  Constant weights;
  std::string storedType;  // if that is not their own
};

// Float16, or int8 with a scale for each index of the first axis, or else the float32 that the integers stand for.
Expanded expand(const fb::CompressedWeights& table, const SourcePtr& bytes, const SourcePtr& scales,
                const ShapeForCount& shapeFor);

}  // namespace ferry::mnn
