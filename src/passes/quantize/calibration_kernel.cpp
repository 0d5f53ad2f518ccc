#include <algorithm>
#include <cmath>

#include "eval/interpreter.h"
#include "ops/binary.h"
#include "passes/quantize/calibration.h"
#include "rewrite/analysis/layers.h"

namespace ferry {
namespace {

void addChannels(const Tensor& tensor, int64_t axis, double weight, Calibration::Channels& channels) {
  const auto count = static_cast<size_t>(tensor.shape()[axis]);
  const auto run = static_cast<size_t>(denseStrides(tensor.shape())[axis]);
  const std::span<const float> values = tensor.as<float>();
  channels.means.resize(count);
  channels.reaches.resize(count);
  const double share = weight * static_cast<double>(count) / static_cast<double>(values.size());
  for (size_t next = 0; next < values.size();)
    for (size_t channel = 0; channel < count; ++channel)
      for (const size_t end = next + run; next < end; ++next) {
        channels.means[channel] += share * values[next];
        channels.reaches[channel] = std::max<double>(channels.reaches[channel], std::abs(values[next]));
      }
}

}  // namespace

Calibration calibrate(const Graph& graph, const Samples& samples) {
  const std::vector<Calibration::Channels> none(graph.nodeCount());
  Calibration calibration{std::vector<Histogram>(graph.valueCount()), none, none};
  const double weight = 1.0 / static_cast<double>(samples.count);
  const auto record = [&](const Values& values, const std::vector<Tensor>& tensors) {
    for (size_t i = 0; i < values.size(); ++i)
      if (tensors[i].element() == DType::Float32) calibration.histograms[values[i]->id()].add(tensors[i].as<float>());
  };
  size_t index = 0;
  const auto around = [&](const Node& node, std::vector<Tensor> inputs, const RunOptions::Step& step) {
    const bool hasChannels = node.op().traits().isLayer && inputs[0].element() == DType::Float32;
    if (hasChannels) addChannels(inputs[0], channelAxisOf(node), weight, calibration.inputs[node.id()]);
    // A constant operand of these may be an attention mask. One look at it is enough.
    if (index == 0 && (node.is<Binary>() || node.is<Select>()))
      for (size_t i = 0; i < inputs.size(); ++i)
        if (node.input(i)->constant()) record({node.input(i)}, {inputs[i]});
    std::vector<Tensor> results = step(std::move(inputs));
    if (hasChannels) addChannels(results[0], channelAxisOf(node), weight, calibration.results[node.id()]);
    record(node.outputs(), results);
    return results;
  };
  for (; index < samples.count; ++index) {
    std::vector<Tensor> inputs = samples.load(index);
    record(graph.inputs(), inputs);
    run(graph, std::move(inputs), {.around = around});
  }
  return calibration;
}

}  // namespace ferry
