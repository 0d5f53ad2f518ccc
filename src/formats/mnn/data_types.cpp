#include "formats/mnn/data_types.h"

#include "base/error.h"

namespace ferry::mnn {

DType storedAs(DType dtype) {
  if (dtype == DType::Int8 || dtype == DType::UInt8) return dtype;
  return isFloat(dtype) ? DType::Float32 : DType::Int32;
}

fb::DataType codeOf(DType dtype) {
  switch (storedAs(dtype)) {
    case DType::Int8: return fb::DataType::Int8;
    case DType::UInt8: return fb::DataType::UInt8;
    case DType::Int32: return fb::DataType::Int32;
    default: return fb::DataType::Float32;
  }
}

DType dtypeOf(fb::DataType code) {
  switch (code) {
    case fb::DataType::Float32:
    case fb::DataType::Float64:
    case fb::DataType::Float16: return DType::Float32;
    case fb::DataType::Int32:
    case fb::DataType::Int64:
    case fb::DataType::Bool: return DType::Int32;
    case fb::DataType::Int8: return DType::Int8;
    case fb::DataType::UInt8: return DType::UInt8;
    default: unsupported("we do not read the data type number ", static_cast<int>(code));
  }
}

}  // namespace ferry::mnn
