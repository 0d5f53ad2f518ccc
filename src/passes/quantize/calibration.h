// What a float graph's tensors hold when it runs on real inputs.
#pragma once

#include <map>

#include "base/task.h"
#include "eval/interpreter.h"
#include "eval/samples.h"
#include "passes/quantize/histogram.h"

namespace ferry {

// By node id: a figure for each channel of a layer's input or result.
using ChannelFigures = std::vector<std::vector<double>>;

struct Calibration {
  std::vector<Histogram> histograms;  // by value id, of float32 values
  ChannelFigures inputMeans;
  std::map<size_t, Clamp> knownRanges;  // by value id: these hold whatever the samples show
};

// For a graph that runs on many samples, of which only statistics are wanted.
constexpr RunOptions runsOnSamples(Accuracy accuracy) {
  return {.accuracy = accuracy, .mostKeptBytes = keptBytesForSamples};
}

Task<Calibration> calibrate(Interpreter& interpreter, const Graph& graph, const Samples& samples);

// The largest magnitudes.
struct ChannelReaches {
  ChannelFigures inputs;
  ChannelFigures results;
};

Task<ChannelReaches> channelReaches(const Graph& graph, const Samples& samples, Accuracy accuracy);

}  // namespace ferry
