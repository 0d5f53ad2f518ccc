// What the respelling of one layer works with.
#pragma once

#include "base/error.h"
#include "formats/caffe/message.h"
#include "ops/formulas/expr.h"

namespace ferry::caffe {

struct Layer {
  Expr bottom(size_t index = 0) const { return {b, index < bottoms.size() ? bottoms[index] : nullptr}; }
  // A parameter that names an axis of the first bottom.
  int64_t axis(int64_t fallback, std::string_view name = "axis") const {
    return resolveAxis(parameters.integer(name, fallback), bottom()->rank());
  }
  // Learned weights, in the shape that the layer needs. One size may be -1.
  Expr blob(size_t index, const Shape& shape) const;

  Builder& b;
  const Translation& translation;
  Values bottoms;
  size_t topCount;
  Message parameters;
  Values blobs;  // vectors
  mutable size_t usedBlobs = 0;
};

struct LayerType {
  std::string_view name;
  std::string_view parameters;  // the field that holds them, if any
  Values (*read)(const Layer& layer);
};

std::vector<LayerType> detectionLayers();
std::vector<LayerType> elementwiseLayers();
std::vector<LayerType> movementLayers();
std::vector<LayerType> recurrentLayers();
std::vector<LayerType> visionLayers();

}  // namespace ferry::caffe
