// Kernels of the GPU that lose a NaN or an infinity. They are guarded only where the model itself makes those.
#pragma once

#include "formats/tflite/write/spelling.h"

namespace ferry::tflite {

// For the ops that clamp their input, or have the GPU do so.
bool mayClampNan(const Call& call);
Terms withNanRestored(Speller& out, const Call& call);

// A long sum reads past its end and multiplies that by zero, which turns an infinity into NaN.
bool maySumInfinity(const Call& call);
Terms withInfinityRestored(Speller& out, const Call& call);

}  // namespace ferry::tflite
