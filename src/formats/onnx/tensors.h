// ONNX's element types and tensors as ours.
#pragma once

#include "ir/constant.h"

namespace ferry::onnx {

struct File;
class SparseTensorProto;
class TensorProto;

// Other for a type that the IR lacks, the 4-bit ones among them.
DType dtypeOf(int64_t code);
int32_t codeOf(DType dtype);
constexpr int32_t uint4Code = 21;
constexpr int32_t int4Code = 22;

// NumPy's name for a type that the IR lacks, and empty for the others.
std::string nameOfOtherType(int64_t code);

// The size of the tensor's `raw_data`; 0 for an element type that we cannot read.
uint64_t storedSize(const TensorProto& tensor);

// Whether constantOf can read it. Integers of 4 bits come as bytes whose quantization has that width and a scale of 1.
bool isReadable(const TensorProto& tensor);
Constant constantOf(const File& file, const TensorProto& tensor);
Constant constantOf(const File& file, const SparseTensorProto& tensor);

}  // namespace ferry::onnx
