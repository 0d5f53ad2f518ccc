// The way from a simplified model to one that a writer accepts.
#pragma once

#include "formats/format.h"

namespace ferry {

// Rewrites the model for the writer's runtime. What cannot be is added to the model's problems.
void adapt(Model& model, const Writer& writer);

// A node that breaks the limits which the writer prefers gets a warning, or is a problem if the device has no fallback.
void checkPreferences(Model& model, const Writer& writer, const Profile& profile);

}  // namespace ferry
