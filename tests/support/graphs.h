// What tests of ops, rules and passes share. Graphs are written as in ops/text/text_form.h.
#pragma once

#include <gmock/gmock.h>

#include "ops/text/text_form.h"
#include "rewrite/target.h"

namespace ferry {

using Labels = std::vector<std::string>;

// The ops in order, those of subgraphs last.
Labels labelsOf(Graph& graph);

// Seeded inputs: floats in [-2, 2), integers in [0, 3), and for each symbol a size of its own, from 3 up.
std::vector<Tensor> inputsFor(const Graph& graph);

// The outputs of a graph without inputs, or for `inputsFor` it.
std::vector<Tensor> outputsOf(std::string_view source);
// The real numbers that a tensor stands for.
std::vector<double> realsOf(const Tensor& tensor);

// Equal types, and values within `tolerance` as a share of the largest, or within one step if they are quantized.
void expectClose(const Tensor& actual, const Tensor& expected, double tolerance = 1e-5);

// Applies `change` to the graph, expects sound invariants and the same numbers as before, and gives the new ops.
Labels afterChange(std::string_view source, const std::function<void(Graph&)>& change, double tolerance = 1e-5);

class TestTarget final : public Target {
 public:
  using Judge = std::function<Verdict(const Node&)>;
  explicit TestTarget(Judge judge) : judge_(std::move(judge)) {}
  Verdict judge(const Node& node) const override { return judge_(node); }

 private:
  Judge judge_;
};

// A target that lacks these ops and takes all others.
TestTarget::Judge without(Labels labels);

// afterChange with the legaliser, which must leave no problem.
Labels afterLegalising(std::string_view source, const TestTarget::Judge& judge, double tolerance = 1e-5);

// afterChange with the simplification rules.
Labels afterSimplifying(std::string_view source, double tolerance = 1e-5);

// The message of the Error that `action` throws; a failure if there is none.
std::string errorOf(const std::function<void()>& action);

}  // namespace ferry
