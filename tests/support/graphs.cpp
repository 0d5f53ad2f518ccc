#include "support/graphs.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "eval/interpreter.h"
#include "ir/invariants.h"
#include "ir/noise.h"
#include "passes/legalise.h"
#include "passes/simplify.h"

namespace ferry {

Labels labelsOf(Graph& graph) {
  Labels labels;
  for (const Graph* each : withSubgraphs(graph))
    for (const Node* node : each->nodes()) labels.emplace_back(node->op().label());
  return labels;
}

std::vector<Tensor> inputsFor(const Graph& graph) {
  Shape symbols;
  std::vector<Tensor> inputs;
  for (const Value* input : graph.inputs()) {
    Shape shape = input->shape();
    for (Dim& dim : shape) {
      dim.collectSymbols(symbols);
      dim = dim.substituted(
          [&](const Dim& symbol) { return 3 + (std::ranges::find(symbols, symbol) - symbols.begin()); });
    }
    const bool isReal = isFloat(input->dtype()) || input->isQuantized();
    const double high = isReal || input->dtype() == DType::Bool ? 2 : 3;
    inputs.push_back(noise(input->element(), fixedSizes(shape), isReal ? -2 : 0, high, inputs.size()));
  }
  return inputs;
}

std::vector<Tensor> outputsOf(std::string_view source) {
  const auto graph = parseGraph(source);
  return run(*graph, inputsFor(*graph));
}

std::vector<double> realsOf(const Tensor& tensor) { return tensor.converted(DType::Float64).reals(); }

void expectClose(const Tensor& actual, const Tensor& expected, double tolerance) {
  ASSERT_EQ(text(actual.type()), text(expected.type()));
  const std::vector<double> wanted = expected.reals();
  double largest = 1e-3;
  for (const double value : wanted) largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
  const double allowed = isFloat(expected.dtype()) ? tolerance * largest : expected.element().isQuantized();
  EXPECT_THAT(actual.reals(), testing::Pointwise(testing::NanSensitiveDoubleNear(allowed), wanted));
}

Labels afterChange(std::string_view source, const std::function<void(Graph&)>& change, double tolerance) {
  const auto graph = parseGraph(source);
  const std::vector<Tensor> inputs = inputsFor(*graph);
  const std::vector<Tensor> expected = run(*graph, inputs);
  change(*graph);
  SCOPED_TRACE(printGraph(*graph));
  checkInvariants(*graph);
  const std::vector<Tensor> actual = run(*graph, inputs);
  for (size_t i = 0; i < expected.size(); ++i) expectClose(actual.at(i), expected[i], tolerance);
  return labelsOf(*graph);
}

TestTarget::Judge without(Labels labels) {
  return [labels = std::move(labels)](const Node& node) -> Verdict {
    if (std::ranges::count(labels, node.op().label()) == 0) return std::nullopt;
    return Refusal{Limit::Op, "the target lacks it"};
  };
}

Labels afterLegalising(std::string_view source, const TestTarget::Judge& judge, double tolerance) {
  const auto change = [&](Graph& graph) {
    for (const Problem& problem : legalise(graph, TestTarget(judge)))
      ADD_FAILURE() << "still refused: " << problem.reason.plain();
  };
  return afterChange(source, change, tolerance);
}

Labels afterSimplifying(std::string_view source, double tolerance) {
  return afterChange(source, [](Graph& graph) { simplify(graph); }, tolerance);
}

std::string errorOf(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.message.plain();
  }
  ADD_FAILURE() << "no error was thrown";
  return {};
}

}  // namespace ferry
