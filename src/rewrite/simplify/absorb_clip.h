#pragma once

#include "rewrite/rule.h"

namespace ferry {

// Clip(op(...)) becomes the op with that activation, for the ops that `accepts`.
Rule absorbClip(bool (*accepts)(const Op&));

}  // namespace ferry
