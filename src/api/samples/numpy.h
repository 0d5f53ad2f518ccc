// NumPy's files. Elements stay in the file until they are loaded.
#pragma once

#include "ir/constant.h"

namespace ferry {

struct NamedArray {
  std::string name;
  Constant array;
};

// An .npy file's one array, which has no name, or an .npz file's arrays in their order.
std::vector<NamedArray> readArrays(const SourcePtr& file);

}  // namespace ferry
