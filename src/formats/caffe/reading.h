// What the respelling of one layer works with.
#pragma once

#include "formats/import/node_context.h"

namespace ferry::caffe {

// Its operands are the bottoms, and its attributes the fields of the layer's parameters.
struct Reading : NodeContext {
  // The translation's inputs are the bottoms, then the blobs.
  Reading(const Translation& t, size_t bottomCount, int variant, bool keepsState);

  // Learned weights, in the shape that the layer needs. One size may be -1.
  Expr blob(size_t index, const Shape& shape) const;

  const Translation& translation;
  bool keepsState;  // a recurrent layer's state follows its bottoms and its tops, as if it were exposed
  Values blobs;     // in the file's shapes
  mutable size_t usedBlobs = 0;
};

struct LayerType {
  std::string_view name;
  std::string_view parameters;  // the field that holds them, if any
  Respeller<Reading> read;
  int variant = 0;
};

std::vector<LayerType> detectionLayers();
std::vector<LayerType> elementwiseLayers();
std::vector<LayerType> movementLayers();
std::vector<LayerType> recurrentLayers();
std::vector<LayerType> visionLayers();

}  // namespace ferry::caffe
