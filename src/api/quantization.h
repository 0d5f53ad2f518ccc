// --quantize and --io-type, on a model that has been adapted to its writer.
#pragma once

#include "api/options.h"
#include "passes/quantize/quantize.h"

namespace ferry {

// The source nodes that --keep-float names, and those whose parts int8 would ruin. Ask before they are taken apart.
NodeFilter nodesToKeepFloat(const Model& model, const Options& options);

// Gives a result for int8 and int16. The model needs adapting again afterwards.
std::optional<QuantizationResult> quantize(Model& model, const Writer& writer, const Options& options,
                                           const FileSet* extras, const NodeFilter& staysFloat);

}  // namespace ferry
