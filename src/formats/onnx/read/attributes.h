#pragma once

#include "formats/onnx/source_op.h"

namespace ferry::onnx {

// With the harmless ones excused.
NodeAttributes attributesOf(const SourceOp& source);

}  // namespace ferry::onnx
