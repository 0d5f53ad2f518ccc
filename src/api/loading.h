// From a reader's listing to a model with the signatures and the ends that the options ask for.
#pragma once

#include "api/options.h"

namespace ferry {

// Keeps the signature that the options ask for. Without one, all stay if `keepsSeveral`, and otherwise the default.
void chooseSignatures(ListedModel& listed, const Options& options, bool keepsSeveral);

// The model with the ends that the options ask for, and its nodes as the file has them.
Model importWithEnds(ListedModel& listed, const Options& options);

// int64 inputs become int32.
void narrowInputs(Model& model);

// The inputs that `calibration` names, or else `data`.
Samples samplesFor(const Signature& signature, const Options& options, const FileSet* extras, bool isCalibration);

// One for each signature.
std::vector<Graph*> graphsOf(const Model& model);

}  // namespace ferry
