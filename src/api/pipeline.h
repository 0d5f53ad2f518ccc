// The passes from a listing to a file, in their order.
#pragma once

#include "api/detection.h"
#include "api/options.h"
#include "passes/quantize/quantize.h"

namespace ferry {

struct Converted {
  Model model;
  Written written;  // empty if the model has problems
  std::optional<QuantizationResult> quantization;
  Origin dequantized;  // the quantized nodes that run in floats
};

// No weights are read for the result, but for those that a rule or the quantizer must see.
Task<Converted> runPasses(OpenModel& source, const Format& format, const Options& options, const FileSet* extras);

}  // namespace ferry
