#include "eval/interpreter.h"

#include <algorithm>

#include "base/error.h"
#include "ir/bindings.h"
#include "ir/builder.h"
#include "ir/core_ops.h"
#include "ir/kernel.h"
#include "ir/noise.h"
#include "ops/random.h"

namespace ferry {
namespace {

using TensorList = std::vector<Tensor>;

class Interpreter {
 public:
  explicit Interpreter(const RunOptions& options) : options_(options) {}

  TensorList run(const Graph& graph, TensorList inputs, bool isOutermost = false) {
    ensure(inputs.size() == graph.inputs().size(), "a graph is run with the wrong number of inputs");
    TensorList tensors(graph.valueCount());
    std::vector<size_t> usesLeft(graph.valueCount());
    Bindings bindings;
    const auto give = [&](const Values& values, TensorList results) {
      for (size_t i = 0; i < values.size(); ++i) {
        bindings.learn(values[i]->type(), results.at(i).type());
        usesLeft[values[i]->id()] = values[i]->uses().size();
        if (!values[i]->uses().empty()) tensors[values[i]->id()] = std::move(results[i]);
      }
    };
    const auto take = [&](const Values& values) {
      TensorList taken;
      for (const Value* value : values) {
        taken.push_back(value->constant() ? value->constant()->load() : tensors[value->id()]);
        if (!value->constant() && --usesLeft[value->id()] == 0) tensors[value->id()] = {};
      }
      return taken;
    };

    give(graph.inputs(), std::move(inputs));
    for (const Node* node = graph.first(); node; node = node->next()) {
      TensorList operands = take(node->inputs());
      take(node->anchors());
      const RunOptions::Step step = [&](TensorList given) {
        return run(*node, bindings.applied(node->op()), std::move(given));
      };
      if (const auto* read = node->as<ReadSizes>())
        bindings.learn(read->symbols, saturatedSizes(operands[0]));
      else if (isOutermost && options_.around)
        give(node->outputs(), options_.around(*node, std::move(operands), step));
      else
        give(node->outputs(), step(std::move(operands)));
    }
    return take(graph.outputs());
  }

  TensorList run(const Node& node, const Op& op, TensorList inputs) {
    if (node.is<If>()) return run(*node.subgraphs[isTrue(inputs[0]) ? 0 : 1], {inputs.begin() + 1, inputs.end()});
    if (node.is<While>()) return runLoop(node, std::move(inputs));
    if (const auto* random = op.as<RandomUniform>(); random && options_.seedsRandomOps)
      return {noise(DType::Float32, fixedSizes(random->shape), 0, 1, 0)};
    const std::vector<Element> elements = elementsOf(typesOf(node.outputs()));
    if (op.hasKernel()) return runKernel(op, std::move(inputs), elements);
    return runComposite(node, op, std::move(inputs), elements);
  }

 private:
  static bool isTrue(const Tensor& condition) { return condition.ints().at(0) != 0; }

  static Shape saturatedSizes(const Tensor& tensor) {
    Shape sizes;
    for (const int64_t size : tensor.ints()) sizes.emplace_back(std::clamp<int64_t>(size, INT32_MIN, INT32_MAX));
    return sizes;
  }

  TensorList runLoop(const Node& node, TensorList arguments) {
    while (isTrue(run(*node.subgraphs[0], arguments)[0])) {
      if (++iterations_ > options_.mostIterations)
        unsupported("a loop is still running after ", options_.mostIterations, " passes");
      std::ranges::move(run(*node.subgraphs[1], arguments), arguments.begin());
    }
    arguments.resize(node.outputs().size());
    return arguments;
  }

  TensorList runComposite(const Node& node, const Op& op, TensorList inputs, const std::vector<Element>& elements) {
    const bool computes = !op.kind().seesQuantization && !copiesElements(op, typesOf(node.inputs()));
    Graph graph;
    Builder b(graph);
    b.quantizedResults = elements;
    Values operands;
    TensorList arguments;
    for (Tensor& input : inputs) {
      if (computes && input.element().isQuantized()) input = input.converted(DType::Float32);
      const bool isConstant = operands.size() >= node.inputs().size() || weightsOf(node.input(operands.size()));
      operands.push_back(isConstant ? b.constant(input) : graph.addInput(input.type()));
      if (!isConstant) arguments.push_back(std::move(input));
    }
    graph.setOutputs(op.decompose(b, operands));
    if (graph.outputs().empty()) unsupported("our interpreter cannot run ", op.label());
    TensorList results = run(graph, std::move(arguments));
    for (size_t i = 0; i < results.size(); ++i) results[i] = results[i].converted(elements.at(i));
    return results;
  }

  const RunOptions& options_;
  int64_t iterations_ = 0;
};

}  // namespace

std::vector<Tensor> run(const Graph& graph, std::vector<Tensor> inputs, const RunOptions& options) {
  return Interpreter(options).run(graph, std::move(inputs), true);
}

std::vector<Tensor> run(const Node& node, std::vector<Tensor> inputs, const RunOptions& options) {
  return Interpreter(options).run(node, node.op(), std::move(inputs));
}

}  // namespace ferry
