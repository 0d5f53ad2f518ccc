#pragma once

#include "formats/kit/writer.h"

namespace ferry::mnn {

std::unique_ptr<Writer> makeWriter(const WriteOptions& options, const Annotations& source);
std::vector<Profile> profiles();

}  // namespace ferry::mnn
