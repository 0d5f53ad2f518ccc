#pragma once

#include "formats/format.h"

namespace ferry::mindspore {

std::unique_ptr<Writer> makeWriter(const WriteOptions& options, const Annotations& source);
std::vector<std::string> writtenOps();

}  // namespace ferry::mindspore
