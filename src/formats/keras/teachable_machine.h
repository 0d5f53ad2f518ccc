// The files that Teachable Machine puts beside a model. A file that is missing, or is not in its form, says nothing.
#pragma once

#include "formats/import/listing.h"

namespace ferry::keras {

// The labels.txt of its Keras export: "0 Cat", "1 Dog".
void addLabelsFromList(ListedModel& model, const SourcePtr& file);
// The metadata.json of its TF.js exports.
void addLabelsFromMetadata(ListedModel& model, const SourcePtr& file);

}  // namespace ferry::keras
