// TFLITE_METADATA, from which MediaPipe Tasks and ML Kit learn how to scale an image and what to call each class.
#pragma once

#include "formats/format.h"

namespace ferry::tflite {

struct Description {
  SourcePtr table;
  SourcePtr archive;  // of the label file, to be joined to the model; null without labels
};

// Nothing if the options say nothing that the metadata could hold. Adds what would keep MediaPipe from taking the file.
std::optional<Description> describeEnds(const Signature& signature, const WriteOptions& options,
                                        std::vector<Message>& warnings);

// A source's table, with the types of the inputs and outputs that it was written for.
struct SourceDescription {
  SourcePtr table;
  Types inputs;
  Types outputs;
};

// The table for the same inputs and outputs in other types, sizes or scales. Null if it is not a sound one.
SourcePtr reviseDescription(const SourceDescription& source, const Revision& now);

}  // namespace ferry::tflite
