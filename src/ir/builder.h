// The only way to add to a graph. Each op is inferred as it is added, and folded where its results are already known,
// so `add` may give a constant or an existing value and create no node. ops/formulas/expr.h has the short spellings.
#pragma once

#include "ir/graph.h"

namespace ferry {

class Builder {
 public:
  // Adds nodes in front of `before`, or at the end.
  explicit Builder(Graph& graph, Node* before = nullptr) : graph_(graph), before_(before) {}
  // For rewriting a node: adds in front of it, with its origin and its results' quantization.
  explicit Builder(const Node& node);

  Graph& graph() const { return graph_; }

  Value* add(const Op& op, const Values& inputs);
  Values addAll(const Op& op, const Values& inputs);

  Value* constant(Constant constant) { return graph_.addConstant(std::move(constant)); }
  // A real number, quantized if the element is.
  Value* scalar(double value, const Element& element = DType::Float32);
  // A constant, or a Sizes node if there are symbols. Without a shape, a vector.
  Value* sizes(const Shape& elements, DType dtype = DType::Int64, std::optional<Ints> shape = {});
  // The elements of an integer tensor of static shape, for use in attributes. Those that are known only at run time
  // become new symbols, which may be negative.
  Shape readSizes(Value* value);

  // Subgraphs are built through callbacks, which may use any value of the enclosing builders and may run several times.
  using Branch = std::function<Values(Builder&)>;
  using Condition = std::function<Value*(Builder&, const Values& variables)>;
  using Body = std::function<Values(Builder&, const Values& variables)>;
  // Conditions are bool scalars. With a constant one, only that branch is built, in place.
  Values conditional(Value* condition, const Branch& ifTrue, const Branch& ifFalse);
  // Sizes that the body changes become symbols, until the variables' types hold for every pass.
  Values loop(const Values& initial, const Condition& condition, const Body& body);
  // Adds the nodes of another graph, inferred and folded afresh for `arguments`, and gives its outputs.
  Values inlined(const Graph& graph, const Values& arguments);

  Origin origin;                          // of the nodes that are added
  std::vector<Element> quantizedResults;  // what an op that computes on quantized operands gives; float32 if empty

 private:
  class Scope;
  friend class Scope;

  Value* local(Value* value);
  Values local(Values values);
  Values fold(const Op& op, const Values& inputs, const Types& results);
  Values moveWeights(const Op& op, const Values& inputs);
  Values emit(const Op& op, const Values& inputs, Types results);

  Graph& graph_;
  Node* before_;
  std::function<Value*(Value*)> capture_;  // in a subgraph: brings in a value of an enclosing builder
};

// Where the value of a symbol can be read: an axis of a tensor or, for a ReadSizes node's result, an element.
struct Anchor {
  Value* value;
  int64_t index;
};
// Looks at the graph's inputs, then backwards from `before` (null is the end).
std::optional<Anchor> findAnchor(const Graph& graph, const Node* before, const Dim& symbol);

}  // namespace ferry
