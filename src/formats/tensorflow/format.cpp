#include "formats/tensorflow/ops/table.h"
#include "formats/tensorflow/readers.h"

namespace ferry {

std::vector<Format> tensorflowFormats() {
  using namespace tensorflow;
  return {
      {"saved_model", "TensorFlow SavedModel", "saved_model.pb", recogniseSavedModel, readSavedModel, opNames},
      {"graphdef", "TensorFlow GraphDef", ".pb", recogniseGraphDef, readGraphDef, opNames},
      {"tfjs", "TensorFlow.js", ".json", recogniseWebModel, readWebModel, opNames},
  };
}

}  // namespace ferry
