// What a float graph's tensors hold when it runs on real inputs.
#pragma once

#include <map>

#include "eval/samples.h"
#include "ir/graph.h"
#include "passes/quantize/histogram.h"

namespace ferry {

struct Calibration {
  struct Channels {
    std::vector<double> means;
    std::vector<double> reaches;  // the largest magnitudes
  };

  std::vector<Histogram> histograms;  // by value id, of float32 values
  std::vector<Channels> inputs;       // by node id, of layers
  std::vector<Channels> results;
  std::map<size_t, Clamp> knownRanges;  // by value id: these hold whatever the samples show
};

Calibration calibrate(const Graph& graph, const Samples& samples);

}  // namespace ferry
