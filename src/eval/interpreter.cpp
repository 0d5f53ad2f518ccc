#include "eval/interpreter.h"

#include <algorithm>
#include <unordered_map>

#include "base/error.h"
#include "ir/bindings.h"
#include "ir/builder.h"
#include "ir/core_ops.h"
#include "ir/kernel.h"
#include "ir/noise.h"
#include "ops/kernels/layer_kernel.h"
#include "ops/kernels/statistical_kernel.h"
#include "ops/random.h"

namespace ferry {
namespace {

using TensorList = std::vector<Tensor>;

bool isPackedLayer(const Node& node) {
  const auto isReal = [](const Value* value) { return value->element() == DType::Float32 || value->isQuantized(); };
  const Values& inputs = node.inputs();
  return inputs.size() > 1 && std::ranges::all_of(std::span(inputs).subspan(1), &Value::constant) &&
         PackedLayer::suits(node.op(), inputs[1]->type()) && std::ranges::all_of(inputs, isReal);
}

}  // namespace

// Constants and layers in the forms that kernels take. What does not fit is made again each time.
class Interpreter::Weights {
 public:
  explicit Weights(const RunOptions& options) : accuracy_(options.accuracy), bytesLeft_(options.mostKeptBytes) {}

  Tensor of(const Value& constant) {
    if (const auto kept = tensors_.find(&constant); kept != tensors_.end()) return kept->second;
    Tensor tensor = constant.constant()->load();
    if (makesRoomFor(std::ssize(tensor.bytes()))) tensors_.emplace(&constant, tensor);
    return tensor;
  }

  Tensor runLayer(const Node& node, const Tensor& input) {
    if (const auto kept = layers_.find(&node); kept != layers_.end()) return kept->second(input);
    const PackedLayer layer = packed(node);
    if (makesRoomFor(layer.byteCount())) layers_.emplace(&node, layer);
    return layer(input);
  }

 private:
  PackedLayer packed(const Node& node) const {
    TensorList parameters;
    for (const Value* parameter : std::span(node.inputs()).subspan(1))
      parameters.push_back(parameter->constant()->load());
    return {node.op(), node.input()->type(), parameters, accuracy_};
  }

  bool makesRoomFor(int64_t bytes) {
    if (bytes > bytesLeft_) return false;
    bytesLeft_ -= bytes;
    return true;
  }

  Accuracy accuracy_;
  int64_t bytesLeft_;
  std::unordered_map<const Value*, Tensor> tensors_;
  std::unordered_map<const Node*, PackedLayer> layers_;
};

class Interpreter::Run {
 public:
  Run(const RunOptions& options, Weights& weights, int64_t& iterations)
      : options_(options), weights_(weights), iterations_(iterations) {}

  TensorList run(const Graph& graph, TensorList inputs, const Around& around = {}) {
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
        taken.push_back(value->constant() ? weights_.of(*value) : tensors[value->id()]);
        if (!value->constant() && --usesLeft[value->id()] == 0) tensors[value->id()] = {};
      }
      return taken;
    };

    give(graph.inputs(), std::move(inputs));
    for (const Node* node = graph.first(); node; node = node->next()) {
      const bool isPacked = isPackedLayer(*node);
      TensorList operands = isPacked ? take({node->input()}) : take(node->inputs());
      take(node->anchors());
      const Step step = [&](TensorList given) -> TensorList {
        if (isPacked && given.size() == 1)
          return {weights_.runLayer(*node, given[0]).converted(node->output()->element())};
        return run(*node, bindings.applied(node->op()), std::move(given));
      };
      if (const auto* read = node->as<ReadSizes>())
        bindings.learn(read->symbols, saturatedSizes(operands[0]));
      else if (around)
        give(node->outputs(), around(*node, std::move(operands), step));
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
    if (options_.accuracy != Accuracy::Full)
      if (const std::optional<Tensor> result = runStatistically(op, inputs)) return {result->converted(elements[0])};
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
    Weights own(options_);  // they must not outlive this graph
    TensorList results = Run(options_, own, iterations_).run(graph, std::move(arguments));
    for (size_t i = 0; i < results.size(); ++i) results[i] = results[i].converted(elements.at(i));
    return results;
  }

  const RunOptions& options_;
  Weights& weights_;
  int64_t& iterations_;
};

Interpreter::Interpreter(const RunOptions& options) : options_(options), weights_(std::make_unique<Weights>(options)) {}

Interpreter& Interpreter::operator=(Interpreter&& other) noexcept = default;
Interpreter::~Interpreter() = default;

std::vector<Tensor> Interpreter::run(const Graph& graph, std::vector<Tensor> inputs, const Around& around) {
  int64_t iterations = 0;
  return Run(options_, *weights_, iterations).run(graph, std::move(inputs), around);
}

std::vector<Tensor> run(const Graph& graph, std::vector<Tensor> inputs, const RunOptions& options) {
  return Interpreter(options).run(graph, std::move(inputs));
}

std::vector<Tensor> run(const Node& node, std::vector<Tensor> inputs, const RunOptions& options) {
  int64_t iterations = 0;
  Interpreter::Weights weights(options);
  return Interpreter::Run(options, weights, iterations).run(node, node.op(), std::move(inputs));
}

}  // namespace ferry
