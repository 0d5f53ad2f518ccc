#include <algorithm>
#include <cmath>

#include "eval/agreement.h"
#include "ir/core_ops.h"
#include "ir/kernel.h"
#include "ops/assembly.h"
#include "ops/binary.h"
#include "ops/conversion.h"
#include "ops/shaping.h"

namespace ferry {
namespace {

// A Concat of more operands stacks the steps of a sequence, which are alike.
constexpr size_t mostParts = 16;

bool holdsReals(const Tensor& tensor) { return isFloat(tensor.dtype()) || tensor.element().isQuantized(); }

// Follows an output back to the operands of the Concats that made it.
class PartTracer {
 public:
  explicit PartTracer(const std::vector<Ints>& shapes) : shapes_(shapes) {}

  // For each element of the value, the index of its part.
  Tensor trace(const Value* value, int depthLeft = 12) {
    const Node* node = depthLeft > 0 ? value->producer() : nullptr;
    const Ints& shape = shapeOf(value);
    if (node && node->is<Concat>() && partsPending_ + node->inputs().size() - 1 <= mostParts) {
      partsPending_ += node->inputs().size() - 1;
      std::vector<Tensor> operands;
      for (const Value* input : node->inputs()) operands.push_back(trace(input, depthLeft - 1));
      return runKernel(node->op(), std::move(operands), {})[0];
    }
    if (node && node->is<Transpose>()) return runKernel(node->op(), {trace(node->input(), depthLeft - 1)}, {})[0];
    if (node && keepsOrder(*node)) return trace(node->input(), depthLeft - 1).reshaped(shape);
    const Tensor whole(DType::UInt8, shape);
    std::ranges::fill(whole.as<uint8_t>(), static_cast<uint8_t>(parts.size()));
    parts.push_back(value);
    return whole;
  }

  std::vector<const Value*> parts;

 private:
  const Ints& shapeOf(const Value* value) const {
    return value->constant() ? value->constant()->shape() : shapes_[value->id()];
  }

  bool keepsOrder(const Node& node) const {
    if (node.is<Binary>()) return node.input(1)->constant() && shapeOf(node.input()) == shapeOf(node.output());
    return node.is<Reshape>() || node.is<Quantize>() || node.is<Dequantize>() || node.is<Cast>();
  }

  const std::vector<Ints>& shapes_;  // by value id
  size_t partsPending_ = 1;
};

// The index of an axis at which its magnitudes step far up or down for good. Those below 1 count as alike, since they
// may be probabilities.
std::optional<int64_t> stepAlong(const Tensor& reals, int64_t axis) {
  constexpr float leastStep = 16;
  constexpr int64_t fewestElements = 16;  // at one index: fewer say little about its magnitude
  const int64_t size = reals.shape()[axis];
  if (size < 2 || reals.count() / size < fewestElements) return std::nullopt;
  const int64_t run = denseStrides(reals.shape())[axis];
  std::vector<float> peaks(size, 1);
  for (const float* next = reals.as<float>().data(); next != reals.as<float>().data() + reals.count();)
    for (float& peak : peaks)
      for (const float* end = next + run; next != end; ++next) peak = std::max(peak, std::abs(*next));

  const float threshold = std::ranges::max(peaks) / leastStep;
  const auto isLarge = [&](float peak) { return peak > threshold; };
  const auto step = std::ranges::find(peaks, !isLarge(peaks[0]), isLarge);
  if (step == peaks.end()) return std::nullopt;
  const auto before = std::ranges::minmax(std::span(peaks.begin(), step));
  const auto after = std::ranges::minmax(std::span(step, peaks.end()));
  if (before.min < leastStep * after.max && after.min < leastStep * before.max) return std::nullopt;
  return step - peaks.begin();
}

// Along these, magnitudes follow the content: a black bar at the edge is no part of its own.
bool isSideOfPicture(const Ints& shape, int64_t axis) {
  constexpr int64_t shortestSide = 16;
  constexpr int64_t widestAspect = 3;
  const auto isOtherSide = [&](int64_t other) {
    if (other < 1 || other >= std::ssize(shape)) return false;
    const auto [shorter, longer] = std::minmax(shape[axis], shape[other]);
    return shorter >= shortestSide && longer <= widestAspect * shorter;
  };
  return shape.size() >= 4 && (isOtherSide(axis - 1) || isOtherSide(axis + 1));
}

// For an output that one layer makes whole.
ExpectedOutput splitByMagnitude(const Tensor& tensor) {
  const Tensor reals = tensor.converted(DType::Float32);
  for (int64_t axis = 0; axis < tensor.rank(); ++axis) {
    const std::optional<int64_t> step = stepAlong(reals, axis);
    if (!step || isSideOfPicture(tensor.shape(), axis)) continue;
    const Tensor sides = Tensor::zeros(DType::UInt8, {tensor.shape()[axis]});
    std::ranges::fill(sides.as<uint8_t>().subspan(*step), 1);
    View along{Ints(tensor.rank())};
    along.strides[axis] = 1;
    return {tensor, {nullptr, nullptr}, viewed(sides, tensor.shape(), along)};
  }
  return {tensor};
}

ExpectedOutput withParts(const Tensor& tensor, const Value* output, const std::vector<Ints>& shapes) {
  if (!holdsReals(tensor) || tensor.count() == 0) return {tensor};
  PartTracer tracer(shapes);
  const Tensor partOfElement = tracer.trace(output);
  return tracer.parts.size() > 1 ? ExpectedOutput{tensor, tracer.parts, partOfElement} : splitByMagnitude(tensor);
}

Tensor elementsOfPart(const Tensor& reals, std::span<const uint8_t> partOfElement, size_t part) {
  const Tensor chosen(DType::Float64, {std::ranges::count(partOfElement, part)});
  double* next = chosen.as<double>().data();
  for (size_t i = 0; i < partOfElement.size(); ++i)
    if (partOfElement[i] == part) *next++ = reals.as<double>()[i];
  return chosen;
}

}  // namespace

std::vector<ExpectedOutput> runReference(Interpreter& interpreter, const Graph& graph, std::vector<Tensor> inputs,
                                         const Interpreter::Around& around) {
  std::vector<Ints> shapes(graph.valueCount());
  const auto record = [&](const Values& values, const std::vector<Tensor>& tensors) {
    for (size_t i = 0; i < values.size(); ++i) shapes[values[i]->id()] = tensors.at(i).shape();
  };
  const auto recording = [&](const Node& node, std::vector<Tensor> operands, const Interpreter::Step& step) {
    std::vector<Tensor> results = around ? around(node, std::move(operands), step) : step(std::move(operands));
    record(node.outputs(), results);
    return results;
  };
  record(graph.inputs(), inputs);
  std::vector<ExpectedOutput> outputs;
  for (const Tensor& tensor : interpreter.run(graph, std::move(inputs), recording))
    outputs.push_back(withParts(tensor, graph.outputs()[outputs.size()], shapes));
  return outputs;
}

PartError errorOf(const Tensor& actual, const ExpectedOutput& expected, Measure measure) {
  if (expected.parts.empty() || actual.count() != expected.tensor.count())
    return {distance(actual, expected.tensor, measure)};
  const Tensor got = actual.converted(DType::Float64);
  const Tensor wanted = expected.tensor.converted(DType::Float64);
  const std::span<const uint8_t> partOfElement = expected.partOfElement.as<uint8_t>();
  PartError worst;
  for (size_t part = 0; part < expected.parts.size(); ++part) {
    const Tensor own = elementsOfPart(wanted, partOfElement, part);
    // Where nothing is detected, all scores are near 0. Their errors matter only beside a score of 1.
    const bool holdsScores = std::ranges::all_of(own.as<double>(), [](double x) { return x >= 0 && x <= 1; });
    const double error =
        distance(elementsOfPart(got, partOfElement, part), own, measure, holdsScores ? 1 : negligibleSize);
    if (error > worst.error) worst = {error, expected.parts[part]};
  }
  return worst;
}

std::optional<double> topAgreement(const Tensor& actual, const ExpectedOutput& expected) {
  Ints sizes = expected.tensor.shape();
  std::erase(sizes, 1);
  if (!holdsReals(expected.tensor) || !expected.parts.empty() || sizes.empty() || sizes.size() > 2 ||
      actual.count() != expected.tensor.count() || actual.count() == 0)
    return std::nullopt;
  const Tensor got = actual.converted(DType::Float32);
  const Tensor wanted = expected.tensor.converted(DType::Float32);
  const int64_t rows = actual.count() / sizes.back();
  int64_t agreeing = 0;
  for (int64_t row = 0; row < rows; ++row) {
    const auto topOf = [&](const Tensor& tensor) {
      const std::span<const float> scores = tensor.as<float>().subspan(row * sizes.back(), sizes.back());
      return std::ranges::max_element(scores) - scores.begin();
    };
    agreeing += topOf(got) == topOf(wanted) ? 1 : 0;
  }
  return static_cast<double>(agreeing) / static_cast<double>(rows);
}

}  // namespace ferry
