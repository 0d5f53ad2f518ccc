// MNN computes in float32 and int32, and can also hold bytes.
#pragma once

#include "ir/type.h"
#include "schema/mnn_generated.h"

namespace ferry::mnn {

// The type in which the runtime holds values of this one.
DType storedAs(DType dtype);
// Of that type.
fb::DataType codeOf(DType dtype);
// The type in which the runtime holds values with this code. One that it lacks is refused.
DType dtypeOf(fb::DataType code);

inline bool isByte(DType dtype) { return dtype == DType::Int8 || dtype == DType::UInt8; }
// The int8 that the kernels have for a byte of 0.
inline int64_t codeOfZero(DType byte) { return byte == DType::UInt8 ? INT8_MIN : 0; }

}  // namespace ferry::mnn
