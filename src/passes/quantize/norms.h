// A variance spans the square of its tensor's range, which even 16 bits barely hold. This rewrites the variance and
// the Rsqrt of decomposed norms into forms that keep their precision in int16.
#pragma once

#include "passes/quantize/calibration.h"
#include "passes/quantize/quantize.h"

namespace ferry {

class NormStatistics {
 public:
  // The graph computes the same afterwards.
  NormStatistics(Graph& graph, const NodeFilter& isInNorm);

  // Whether the node lies on the way from a norm's squares to its factor, or applies that factor.
  bool includes(const Node& node) const;

  // Whether there are any, and the smallest variance in the samples is still a few int16 steps on the largest's scale.
  bool fitSixteenBits(const Calibration& calibration) const;

  // Extends their ranges, for rows that are larger or smaller than the samples' and for the integer kernels' own error.
  void widen(const Graph& graph, Calibration& calibration) const;

  // Gives those that have stayed float their plain form again.
  void restoreFloats() const;

 private:
  struct Respelling {
    Op op;  // a reduction of the operand's squares, or Rsqrt
    Value* operand;
    Value* result;
  };

  bool isStatistic(const Value* value) const;

  std::vector<Respelling> respellings_;
  std::vector<float> growths_;  // by node id: how much a statistic may exceed the samples'; 0 for other nodes
};

// Whether the target has 16-bit kernels for what such statistics need.
bool runsWideNorms(const Target& target);

}  // namespace ferry
