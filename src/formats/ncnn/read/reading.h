// What the respelling of one layer works with.
//
// Every blob is a tensor whose first axis is the Mat's batch, `n`, so it has from 2 to 5 axes. A layer runs once for
// each item, and an operand with one item serves them all.
#pragma once

#include "formats/ncnn/layers.h"
#include "formats/ncnn/read/loading.h"

namespace ferry::ncnn {

class Reading : public NodeContext {
 public:
  // The translation's inputs are the blobs, then the arrays.
  Reading(const Translation& t, int variant, std::vector<std::string_view> arrayNames);

  bool hasArray(std::string_view name) const;
  // As real numbers.
  Expr array(std::string_view name) const;
  // An array with one element, or one for each index of the Mat's first axis, ready to broadcast to the first operand.
  Expr perChannel(std::string_view name) const;

  // A parameter that picks from an enum of layers.h.
  template <class Enum>
  Enum member(std::string_view name, Enum last, Enum first = Enum()) const {
    return static_cast<Enum>(within(name, static_cast<int64_t>(first), static_cast<int64_t>(last)));
  }
  // Its default is `first`.
  int64_t within(std::string_view name, int64_t first, int64_t last) const;

  // Parameters count a Mat's axes without the batch.
  int64_t matAxis(std::string_view name) const { return 1 + axis(name, (*this)[0]->rank() - 1, 0); }
  Ints matAxes(std::string_view name, int64_t rank) const;
  // The operands, each repeated to the batch of the others.
  Values sameBatch() const;

 private:
  std::vector<std::string_view> arrayNames_;
  Values arrays_;
};

// A Mat has size 1 along the axes that it lacks, which are the outer ones.
Expr withRank(const Expr& x, int64_t rank);
Expr withRankAtLeast(const Expr& x, int64_t rank);
// As a Mat of one axis.
Expr flattened(const Expr& x);
// The size that is called w, h, d, c or n.
Dim sizeNamed(const Value* blob, char name);

// For a Conv or a Dense: the weights, and any bias.
Values layerOperands(const Reading& n, Value* weights);
// The fused activation.
Expr activated(const Reading& n, const Expr& x);
// As int8, by the array that holds its multiplier.
Expr quantizedBy(const Reading& n, std::string_view multiplier, const Expr& x);
// An int8 layer rounds its input to the scale that it has loaded.
Expr layerInput(const Reading& n);

struct LayerType {
  std::string_view names;  // with spaces between them
  Respeller<Reading> read;
  int variant = 0;
  void (*load)(Loading&) = nullptr;
};

std::vector<LayerType> attentionLayers();
std::vector<LayerType> elementwiseLayers();
std::vector<LayerType> movementLayers();
std::vector<LayerType> normLayers();
std::vector<LayerType> productLayers();
std::vector<LayerType> recurrentLayers();
std::vector<LayerType> samplingLayers();
std::vector<LayerType> windowLayers();

}  // namespace ferry::ncnn
