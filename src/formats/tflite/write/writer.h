#pragma once

#include "formats/kit/writer.h"
#include "formats/tflite/dialect.h"

namespace ferry::tflite {

std::unique_ptr<Writer> makeWriter(const Dialect& dialect, const WriteOptions& options, const Annotations& source);

std::vector<Profile> profilesOf(const Dialect& dialect);

}  // namespace ferry::tflite
