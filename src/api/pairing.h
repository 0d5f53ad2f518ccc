// A source and its result, read as they are and made to take the same samples.
#pragma once

#include "api/detection.h"
#include "api/options.h"

namespace ferry {

struct Pairing {
  Model source;
  Model converted;  // with its ends in the source's order
  Samples samples;  // those of `data` or else of `calibration`; none if neither is given
  // They are language models and have no samples. Their ends may differ, and are left as they are: see dialogue.h.
  bool isDialogue = false;
};

// `options` apply to the source, as they did when it was converted.
Pairing pairModels(OpenModel& source, OpenModel& converted, Options options, const FileSet* extras);

}  // namespace ferry
