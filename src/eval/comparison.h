// Runs two graphs on the same inputs, and finds where they part.
#pragma once

#include "base/task.h"
#include "eval/distance.h"
#include "eval/samples.h"
#include "ir/graph.h"

namespace ferry {

struct Comparison {
  // An inner tensor of the reference that has a namesake in the other graph.
  struct Pair {
    const Value* value;
    double error;
    bool isScrambled = false;  // it fits only in an axis order that no change of layout explains
  };

  std::vector<double> outputErrors;  // of the worst part of each
  std::vector<Pair> pairs;           // in the reference's order
};

struct ComparisonRequest {
  Measure measure;
  bool averages = false;  // the outputs' errors over the samples; otherwise each error is the worst
  // The other graph's results are moved by a rounding error or so, at random.
  bool jitters = false;
  // An inner tensor that is this close to its namesake is replaced by it, so that errors cannot build up.
  double rejoinsWithin = 0;
};

// The graphs' inputs and outputs correspond by position. An inner tensor is compared in whichever axis order fits best;
// an input or output is reordered only if its shape shows that it must be.
Task<Comparison> compare(const Graph& reference, const Graph& other, const Samples& samples, ComparisonRequest request);

// Each output of the two graphs on one sample, the other's on the reference's scale and in its axis order.
std::vector<std::pair<Tensor, Tensor>> outputsOfBoth(const Graph& reference, const Graph& other,
                                                     const std::vector<Tensor>& sample);

// The first pair that exceeds the tolerance and feeds an output that does; null if there is none. If that node was
// fed by a Transpose whose result is scrambled, the Transpose is to blame.
const Comparison::Pair* firstMismatch(const Comparison& comparison, const Graph& reference, double tolerance);

}  // namespace ferry
