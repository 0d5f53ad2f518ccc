// What a float graph's tensors hold when it runs on real inputs.
#pragma once

#include "eval/samples.h"
#include "ir/graph.h"
#include "passes/quantize/histogram.h"

namespace ferry {

struct Calibration {
  std::vector<Histogram> histograms;            // by value id, of float32 values
  std::vector<std::vector<double>> inputMeans;  // by node id, of layers: the mean of each input channel
};

Calibration calibrate(const Graph& graph, const Samples& samples);

}  // namespace ferry
