// `quantize` and `ioType`, on a model that has been fitted to its target.
#pragma once

#include "api/options.h"
#include "passes/quantize/quantize.h"

namespace ferry {

// Ask before the norms are taken apart.
QuantizationRequest quantizationRequest(const Model& model, const Options& options);

// Gives a result for int8 and int16. The model needs fitting again afterwards.
// Without `calibration`, as in `inspect`, those two are only rehearsed.
Task<std::optional<QuantizationResult>> quantize(Model& model, const Target& target, const Options& options,
                                                 const FileSet* extras, const QuantizationRequest& request);

}  // namespace ferry
