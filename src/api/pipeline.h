// The way from a reader's listing to a model that a writer accepts.
#pragma once

#include "api/options.h"

namespace ferry {

// Keeps the signature that the options ask for. Without one, all stay if `keepsSeveral`, and otherwise the default.
void chooseSignatures(ListedModel& listed, const Options& options, bool keepsSeveral);

// The model with the ends that the options ask for, and its nodes as the file has them.
Model importWithEnds(ListedModel& listed, const Options& options);

// The same, simplified.
Model load(ListedModel& listed, const Options& options);

// Rewrites the model for the writer's runtime. What cannot be is added to the model's problems.
void adapt(Model& model, const Writer& writer);

// A node that breaks the limits which the writer prefers gets a warning, or is a problem if the device has no fallback.
void checkPreferences(Model& model, const Writer& writer, const Profile& profile);

// The inputs that --calibration names, or else --data.
Samples samplesFor(const Signature& signature, const Options& options, const FileSet* extras, bool isCalibration);

}  // namespace ferry
