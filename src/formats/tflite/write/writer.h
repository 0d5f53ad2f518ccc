#pragma once

#include "formats/format.h"
#include "formats/tflite/dialect.h"

namespace ferry::tflite {

std::unique_ptr<Writer> makeWriter(const Dialect& dialect, const WriteOptions& options, const Annotations& source);

std::vector<Profile> profilesOf(const Dialect& dialect);

std::vector<std::string> writtenOps(const Dialect& dialect);

}  // namespace ferry::tflite
