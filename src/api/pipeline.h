// The way from a reader's listing to a model that a writer accepts.
#pragma once

#include "api/options.h"

namespace ferry {

// Keeps the signature that the options ask for. Without one, all stay if `keepsSeveral`, and otherwise the default.
void chooseSignatures(ListedModel& listed, const Options& options, bool keepsSeveral);

// Imports, and applies the options that change what the model computes.
Model load(ListedModel& listed, const Options& options);

// Rewrites the model for the writer's runtime. What cannot be is added to the model's problems.
void adapt(Model& model, const Writer& writer);

}  // namespace ferry
