#include "eval/interpreter.h"
#include "passes/quantize/calibration.h"
#include "rewrite/support/layers.h"

namespace ferry {
namespace {

void addChannelMeans(const Tensor& tensor, int64_t axis, double weight, std::vector<double>& means) {
  const auto channels = static_cast<size_t>(tensor.shape()[axis]);
  const auto run = static_cast<size_t>(denseStrides(tensor.shape())[axis]);
  const std::span<const float> values = tensor.as<float>();
  means.resize(channels);
  const double share = weight * static_cast<double>(channels) / static_cast<double>(values.size());
  for (size_t next = 0; next < values.size();)
    for (double& mean : means)
      for (size_t i = 0; i < run; ++i) mean += share * values[next++];
}

}  // namespace

Calibration calibrate(const Graph& graph, const Samples& samples) {
  Calibration calibration{std::vector<Histogram>(graph.valueCount()),
                          std::vector<std::vector<double>>(graph.nodeCount())};
  const auto record = [&](const Values& values, const std::vector<Tensor>& tensors) {
    for (size_t i = 0; i < values.size(); ++i)
      if (tensors[i].element() == DType::Float32) calibration.histograms[values[i]->id()].add(tensors[i].as<float>());
  };
  const auto around = [&](const Node& node, std::vector<Tensor> inputs, const RunOptions::Step& step) {
    if (isLayer(node.op()) && inputs[0].element() == DType::Float32)
      addChannelMeans(inputs[0], channelAxisOf(node), 1.0 / static_cast<double>(samples.count),
                      calibration.inputMeans[node.id()]);
    std::vector<Tensor> results = step(std::move(inputs));
    record(node.outputs(), results);
    return results;
  };
  for (size_t index = 0; index < samples.count; ++index) {
    std::vector<Tensor> inputs = samples.load(index);
    record(graph.inputs(), inputs);
    run(graph, std::move(inputs), {.around = around});
  }
  return calibration;
}

}  // namespace ferry
