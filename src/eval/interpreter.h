// Runs a graph on tensors. Composites without a kernel run through their decomposition.
#pragma once

#include <memory>

#include "ir/graph.h"
#include "ops/kernels/accuracy.h"

namespace ferry {

struct RunOptions {
  // More passes through loop bodies than this, all told, are an error.
  int64_t mostIterations = 1'000'000;
  // Random ops give the same numbers in every graph and run. Without this they are an error.
  bool seedsRandomOps = true;
  Accuracy accuracy = Accuracy::Full;
  // Weights stay loaded for the next run, or the next pass of a loop, until they take this much.
  int64_t mostKeptBytes = 64 << 20;
};

// For a graph that runs on many samples.
constexpr int64_t keptBytesForSamples = 768 << 20;

// The graphs that it has run must outlive it, unchanged.
class Interpreter {
 public:
  // Runs the node. Inputs beyond the node's own count as constants.
  using Step = std::function<std::vector<Tensor>(std::vector<Tensor> inputs)>;
  // Stands in for each node of the outermost graph, and may look at or change what goes in and comes out. A layer
  // with constant weights gets its first operand alone.
  using Around = std::function<std::vector<Tensor>(const Node& node, std::vector<Tensor> inputs, const Step& step)>;

  explicit Interpreter(const RunOptions& options = {});
  Interpreter& operator=(Interpreter&& other) noexcept;
  ~Interpreter();

  std::vector<Tensor> run(const Graph& graph, std::vector<Tensor> inputs, const Around& around = {});

 private:
  class Weights;
  class Run;
  friend std::vector<Tensor> run(const Node& node, std::vector<Tensor> inputs, const RunOptions& options);

  RunOptions options_;
  std::unique_ptr<Weights> weights_;
};

std::vector<Tensor> run(const Graph& graph, std::vector<Tensor> inputs, const RunOptions& options = {});

// One node whose attributes have no symbols.
std::vector<Tensor> run(const Node& node, std::vector<Tensor> inputs, const RunOptions& options = {});

}  // namespace ferry
