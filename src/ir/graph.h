// Values in single assignment with use lists, and nodes in execution order. Only Builder creates them.
//
// Erased nodes and replaced values live as long as their graph, so a pointer held across an edit never dangles.
// Subgraphs are closed: whatever they use from outside arrives as an input.
#pragma once

#include <deque>

#include "ir/constant.h"
#include "ir/op.h"

namespace ferry {

class Graph;
class Node;

// The source nodes that a node came from, as sorted indices into the model's list of them.
using Origin = std::vector<uint32_t>;
Origin merged(const Origin& a, const Origin& b);

struct Use {
  Node* node;  // null for an output of the graph
  size_t slot;
};

class Value {
 public:
  Value(Graph& graph, Type type, size_t id) : type_(std::move(type)), graph_(&graph), id_(id) {}

  const Type& type() const { return type_; }
  const Element& element() const { return type_.element; }
  DType dtype() const { return type_.dtype(); }
  bool isQuantized() const { return element().isQuantized(); }
  const Shape& shape() const { return type_.shape(); }
  int64_t rank() const { return type_.rank(); }
  const Dim& dim(int64_t axis) const { return type_.dim(axis); }

  Graph& graph() const { return *graph_; }
  // Counts up from 0 within the graph, for tables indexed by value.
  size_t id() const { return id_; }
  // Null for a constant and for an input.
  Node* producer() const { return producer_; }
  const Constant* constant() const { return constant_.get(); }
  bool isInput() const { return !producer_ && !constant_; }
  template <OpStruct T>
  const T* producedBy() const;

  const std::vector<Use>& uses() const { return uses_; }
  bool isOutput() const;
  // What stands in this value's place after any replacements.
  Value* current();

  std::string name;  // a label for people, perhaps empty or repeated

 private:
  friend class Graph;

  Type type_;
  Graph* graph_;
  size_t id_;
  Node* producer_ = nullptr;
  std::unique_ptr<const Constant> constant_;
  std::vector<Use> uses_;
  Value* replacement_ = nullptr;
};

Types typesOf(const Values& values);

class Node {
 public:
  Node(Graph& graph, Op op, size_t id);
  ~Node();

  const Op& op() const { return op_; }
  template <OpStruct T>
  const T* as() const {
    return op_.as<T>();
  }
  template <OpStruct T>
  bool is() const {
    return as<T>() != nullptr;
  }

  const Values& inputs() const { return inputs_; }
  const Values& outputs() const { return outputs_; }
  Value* input(size_t index = 0) const { return inputs_.at(index); }
  Value* output(size_t index = 0) const { return outputs_.at(index); }
  // Values that reveal sizes in the op's attributes which no input of the graph does. They use the slots after the
  // inputs, only so that they stay alive and ahead of this node.
  const Values& anchors() const { return anchors_; }

  Graph& graph() const { return *graph_; }
  // Counts up from 0 within the graph, in order of creation.
  size_t id() const { return id_; }
  Node* previous() const { return previous_; }
  Node* next() const { return next_; }
  bool isErased() const { return isErased_; }

  Origin origin;
  std::vector<std::unique_ptr<Graph>> subgraphs;

 private:
  friend class Graph;

  Op op_;
  Graph* graph_;
  size_t id_;
  Values inputs_;
  Values anchors_;
  Values outputs_;
  std::vector<size_t> usePositions_;  // for each slot, where its Use is in the value's list
  Node* previous_ = nullptr;
  Node* next_ = nullptr;
  bool isErased_ = false;
};

template <OpStruct T>
const T* Value::producedBy() const {
  return producer_ ? producer_->as<T>() : nullptr;
}

class Graph {
 public:
  Graph() = default;
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  const Values& inputs() const { return inputs_; }
  const Values& outputs() const { return outputs_; }
  // A snapshot in execution order. While editing, skip those that have been erased since.
  std::vector<Node*> nodes() const;
  Node* first() const { return first_; }
  Node* last() const { return last_; }
  // One more than the highest ids so far.
  size_t valueCount() const { return values_.size(); }
  size_t nodeCount() const { return nodes_.size(); }

  Value* addInput(Type type, std::string name = {});
  // Puts a new input in the place of one whose uses the caller is about to replace.
  Value* exchangeInput(size_t index, Type type);
  // The input must be unused.
  void removeInput(size_t index);
  void reorderInputs(const Ints& permutation) { inputs_ = permuted(inputs_, permutation); }
  Value* addConstant(Constant constant);
  // `before` null means at the end.
  Node* addNode(const Op& op, const Values& inputs, const Values& anchors, const Types& results, Node* before);
  void setOutputs(const Values& outputs);

  void setOperand(Use use, Value* value);
  // Moves every use over. A replacement that is as new as `firstNew` takes the old value's name and its sizes, which
  // the rest of the graph is written in.
  void replace(Value* old, Value* replacement, size_t firstNew = SIZE_MAX);
  void erase(Node* node);
  // Erases the node if nothing uses it, then in turn the nodes that only it used.
  void eraseIfDead(Node* node);

  bool isNested = false;  // it is a subgraph of an If or a While

 private:
  Value* addValue(Type type);
  Value*& operandAt(Use use);
  size_t& positionOf(Use use);
  void link(Use use);
  void unlink(Use use);

  std::deque<Value> values_;
  std::deque<Node> nodes_;
  Values inputs_;
  Values outputs_;
  std::vector<size_t> outputPositions_;
  Node* first_ = nullptr;
  Node* last_ = nullptr;
};

// The graph, then its subgraphs at any depth.
std::vector<Graph*> withSubgraphs(Graph& graph);

}  // namespace ferry
