#include <algorithm>
#include <cmath>
#include <utility>

#include "ops/binary.h"
#include "ops/kernels/lanes.h"
#include "passes/quantize/calibration.h"
#include "rewrite/analysis/layers.h"

namespace ferry {
namespace {

// Folds the elements of each channel into one figure, starting from 0.
template <class Fold>
std::vector<float> foldChannels(const Tensor& tensor, int64_t axis, Fold fold) {
  const auto count = static_cast<size_t>(tensor.shape()[axis]);
  const auto run = static_cast<size_t>(denseStrides(tensor.shape())[axis]);
  const std::span<const float> values = tensor.as<float>();
  std::vector<float> totals(count);
  float* __restrict total = totals.data();
  for (const float* next = values.data(); next != values.data() + values.size(); next += count * run) {
    if (run == 1)
      for (size_t channel = 0; channel < count; ++channel) total[channel] = fold(total[channel], next[channel]);
    else
      for (size_t channel = 0; channel < count; ++channel)
        total[channel] = foldInLanes(next + (channel * run), run, total[channel], fold);
  }
  return totals;
}

template <class Real>
void raise(std::vector<double>& reaches, const std::vector<Real>& others) {
  reaches.resize(std::max(reaches.size(), others.size()));
  for (size_t i = 0; i < others.size(); ++i) reaches[i] = std::max<double>(reaches[i], others[i]);
}

std::vector<float> reachesOf(const Tensor& tensor, int64_t axis) {
  return foldChannels(tensor, axis, [](auto a, auto b) {
    const auto first = __builtin_elementwise_abs(a);
    const auto second = __builtin_elementwise_abs(b);
    return first < second ? second : first;
  });
}

// The samples' means are added up in fixed point, where the order of the terms makes no difference.
using Fixed = __int128;
constexpr double fixedUnit = 0x1p-60;

void add(std::vector<Fixed>& sums, const std::vector<Fixed>& terms) {
  sums.resize(std::max(sums.size(), terms.size()));
  for (size_t i = 0; i < terms.size(); ++i) sums[i] += terms[i];
}

std::vector<Fixed> meansOf(const Tensor& tensor, int64_t axis) {
  constexpr double largestMean = 0x1p32;  // a tensor with larger ones is not quantized
  std::vector<Fixed> means;
  for (const double sum : foldChannels(tensor, axis, [](auto a, auto b) { return a + b; })) {
    const double mean = sum * static_cast<double>(tensor.shape()[axis]) / static_cast<double>(tensor.count());
    means.push_back(std::abs(mean) < largestMean ? static_cast<Fixed>(mean / fixedUnit) : 0);
  }
  return means;
}

bool hasChannels(const Node& node) { return node.op().traits().isLayer && node.input()->element() == DType::Float32; }

// What the samples that ran here have shown.
class Tally {
 public:
  explicit Tally(const Graph& graph) : graph_(graph), histograms_(graph.valueCount()), means_(graph.nodeCount()) {}

  void run(Interpreter& interpreter, std::vector<Tensor> sample, bool isFirst) {
    const auto around = [&](const Node& node, std::vector<Tensor> inputs, const Interpreter::Step& step) {
      if (hasChannels(node)) add(means_[node.id()], meansOf(inputs[0], channelAxisOf(node)));
      // A constant operand of these may be an attention mask. One look at it is enough.
      if (isFirst && (node.is<Binary>() || node.is<Select>()))
        for (size_t i = 0; i < inputs.size(); ++i)
          if (node.input(i)->constant()) record({node.input(i)}, {inputs[i]});
      std::vector<Tensor> results = step(std::move(inputs));
      record(node.outputs(), results);
      return results;
    };
    record(graph_.inputs(), sample);
    interpreter.run(graph_, std::move(sample), around);
  }

  void give(Parcel& parcel) {
    for (Histogram& histogram : histograms_) std::exchange(histogram, {}).putInto(parcel);
    for (std::vector<Fixed>& sums : means_) parcel.putAll(std::exchange(sums, {}));
  }

  void absorb(Parcel& parcel) {
    for (Histogram& histogram : histograms_) histogram.absorb(parcel);
    for (std::vector<Fixed>& sums : means_) add(sums, parcel.takeAll<Fixed>());
  }

  Calibration finish(size_t sampleCount) {
    Calibration calibration{std::move(histograms_), ChannelFigures(means_.size())};
    for (size_t node = 0; node < means_.size(); ++node)
      for (const Fixed sum : means_[node])
        calibration.inputMeans[node].push_back(static_cast<double>(sum) * fixedUnit / static_cast<double>(sampleCount));
    return calibration;
  }

 private:
  void record(const Values& values, const std::vector<Tensor>& tensors) {
    for (size_t i = 0; i < values.size(); ++i)
      if (tensors[i].element() == DType::Float32) histograms_[values[i]->id()].add(tensors[i].as<float>());
  }

  const Graph& graph_;
  std::vector<Histogram> histograms_;
  std::vector<std::vector<Fixed>> means_;
};

}  // namespace

Task<Calibration> calibrate(Interpreter& interpreter, const Graph& graph, const Samples& samples) {
  Tally tally(graph);
  const Round round{Stage::Calibrating, samples.count,
                    [&](size_t index) { tally.run(interpreter, samples.load(index), index == 0); },
                    [&](Parcel& parcel) { tally.give(parcel); }, [&](Parcel& parcel) { tally.absorb(parcel); }};
  co_await Shared(round);
  co_return tally.finish(samples.count);
}

Task<ChannelReaches> channelReaches(const Graph& graph, const Samples& samples, Accuracy accuracy) {
  ChannelReaches reaches{ChannelFigures(graph.nodeCount()), ChannelFigures(graph.nodeCount())};
  Interpreter interpreter(runsOnSamples(accuracy));
  const auto around = [&](const Node& node, std::vector<Tensor> inputs, const Interpreter::Step& step) {
    if (hasChannels(node)) raise(reaches.inputs[node.id()], reachesOf(inputs[0], channelAxisOf(node)));
    std::vector<Tensor> results = step(std::move(inputs));
    if (hasChannels(node)) raise(reaches.results[node.id()], reachesOf(results[0], channelAxisOf(node)));
    return results;
  };
  const auto give = [&](Parcel& parcel) {
    for (ChannelFigures* side : {&reaches.inputs, &reaches.results})
      for (std::vector<double>& layer : *side) parcel.putAll(std::exchange(layer, {}));
  };
  const auto absorb = [&](Parcel& parcel) {
    for (ChannelFigures* side : {&reaches.inputs, &reaches.results})
      for (std::vector<double>& layer : *side) raise(layer, parcel.takeAll<double>());
  };
  const Round round{Stage::Balancing, samples.count,
                    [&](size_t index) { interpreter.run(graph, samples.load(index), around); }, give, absorb};
  co_await Shared(round);
  co_return reaches;
}

}  // namespace ferry
