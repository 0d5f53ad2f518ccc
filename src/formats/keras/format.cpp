#include "formats/keras/containers.h"
#include "formats/keras/layers/table.h"

namespace ferry {

std::vector<Format> kerasFormats() {
  using namespace keras;
  return {
      {"keras", "Keras", ".keras", recogniseKeras, readKeras, rowNames},
      {"tfjs_layers", "TensorFlow.js layers", ".json", recogniseWebLayers, readWebLayers, rowNames},
  };
}

}  // namespace ferry
