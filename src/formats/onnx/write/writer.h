// ONNX as a target.
#pragma once

#include "formats/format.h"

namespace ferry::onnx {

std::unique_ptr<Writer> makeWriter(const WriteOptions& options, const Annotations& source);

std::vector<Profile> profiles();

}  // namespace ferry::onnx
