// From a program and its ends to a Listing.
#pragma once

#include "formats/import/importer.h"
#include "formats/tensorflow/program.h"

namespace ferry::tensorflow {

struct End {
  std::string name;
  Port port;
};

struct Ends {
  std::string key;           // of a signature
  std::vector<End> inputs;   // the placeholders that the outputs need follow these
  std::vector<End> outputs;  // `outputs` takes their place
  bool listsUnusedNodes = false;
};

// Adds the listing to the model's signatures, and says whether it writes to any variable.
bool addSignature(ListedModel& model, const std::shared_ptr<Program>& program, const Ends& ends,
                  const ImportOptions& options);

}  // namespace ferry::tensorflow
