// The runtimes that take .ms files.
#pragma once

#include "formats/mindspore/write/spelling.h"

namespace ferry::mindspore {

// Its CPU kernels, in release 2.0.0.
extern const Runtime mindSporeLite;
// What more is asked of their int8 forms.
extern const Runtime int8Kernels;
extern const Runtime slowKernels;
extern const Runtime harmonyOs;

constexpr std::string_view ran = "run in MindSpore Lite 2.0.0";

}  // namespace ferry::mindspore
