#pragma once

#include "formats/kit/writer.h"

namespace ferry::onnx {

std::unique_ptr<Writer> makeWriter(const WriteOptions& options, const Annotations& source);

std::vector<Profile> profiles();

}  // namespace ferry::onnx
