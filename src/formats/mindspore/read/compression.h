// The ways in which MindSpore's converter shrinks quantized weights.
#pragma once

#include "ir/constant.h"
#include "schema/mindspore_generated.h"

namespace ferry::mindspore {

bool isCompressed(const fb::Tensor& tensor);

// Decodes when the elements are first needed. `tensor` need not outlive the result.
Constant decompressed(const fb::Tensor& tensor, const Element& element, const Ints& shape, SourcePtr bytes);

}  // namespace ferry::mindspore
