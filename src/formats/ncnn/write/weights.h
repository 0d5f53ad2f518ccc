// The weights of layers, in the most compact form that ncnn has for them.
#pragma once

#include <optional>

#include "formats/ncnn/write/mats.h"

namespace ferry::ncnn {

// An array has one table of values. Rows with scales of their own need a factor on their results as well.
struct CompactWeights {
  Constant array;
  std::optional<Constant> rowFactors;
};
CompactWeights compacted(const Constant& weights);

// What the layer of a Conv, a ConvTranspose or a Dense loads, and the steps around it.
class LayerWeights {
 public:
  // `hasInt8` says whether the layer has an integer kernel that takes these weights' scales.
  static Verdict check(const Node& node, bool hasInt8);
  // `order` permutes the weights' axes.
  LayerWeights(Speller& out, const Node& node, const Ints& order, Storage biasStorage = Storage::Bare);

  bool isInt8() const { return isInt8_; }
  bool hasBias() const { return bias_ && !weights_.rowFactors; }
  // In real numbers, which an integer kernel quantizes itself.
  Term* input() const;
  // `x`, then the arrays.
  Terms operands(Term* x) const;
  // Applies what the layer has left: any factors and the bias along `axis` of the item, the activation, quantization.
  Term* finish(Term* y, int64_t axis) const;

 private:
  Speller& out_;
  const Node& node_;
  bool isInt8_;
  Storage biasStorage_;
  CompactWeights weights_;
  std::optional<Constant> bias_;
};

}  // namespace ferry::ncnn
