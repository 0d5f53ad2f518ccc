// The types of a model's inputs.
#pragma once

#include "formats/tensorflow/listing.h"

namespace ferry::tensorflow {

bool isPlaceholder(const Step& step);
Type declaredType(const Step& placeholder);

// Many TF1 placeholders do not say how many axes they have. Sets Step::type if one of `steps` requires a rank.
void settleInputType(const End& input, const std::vector<Step*>& steps, const ImportOptions& options);

}  // namespace ferry::tensorflow
