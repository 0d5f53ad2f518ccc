#include "formats/mindspore/data_types.h"

#include <algorithm>
#include <array>

namespace ferry::mindspore {
namespace {

constexpr int32_t firstCode = 30;

// 31, 36 and 41 are the generic int, unsigned and float.
constexpr std::array dtypes{DType::Bool,   DType::Other, DType::Int8,    DType::Int16,   DType::Int32,
                            DType::Int64,  DType::Other, DType::UInt8,   DType::UInt16,  DType::UInt32,
                            DType::UInt64, DType::Other, DType::Float16, DType::Float32, DType::Float64};

}  // namespace

int32_t codeOf(DType dtype) {
  return firstCode + static_cast<int32_t>(std::ranges::find(dtypes, dtype) - dtypes.begin());
}

DType dtypeOf(int64_t code) {
  switch (code) {
    case 31: return DType::Int32;
    case 36: return DType::UInt32;
    case 41: return DType::Float32;
    default:
      return code >= firstCode && code - firstCode < std::ssize(dtypes) ? dtypes[code - firstCode] : DType::Other;
  }
}

}  // namespace ferry::mindspore
