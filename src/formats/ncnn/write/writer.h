#pragma once

#include "formats/format.h"

namespace ferry::ncnn {

std::unique_ptr<Writer> makeWriter(const WriteOptions& options, const Annotations& source);
std::vector<Profile> profiles();

}  // namespace ferry::ncnn
