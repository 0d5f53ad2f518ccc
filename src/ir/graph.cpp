#include "ir/graph.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/error.h"
#include "ir/core_ops.h"

namespace ferry {
namespace {

bool isDead(const Node& node) {
  // Sizes that a subgraph gets from outside are used without anchors.
  if (node.is<ReadSizes>() && node.input()->isInput()) return false;
  return std::ranges::all_of(node.outputs(), [](const Value* value) { return value->uses().empty(); });
}

}  // namespace

Origin merged(const Origin& a, const Origin& b) {
  constexpr size_t most = 64;  // keeps a long chain of merges linear
  Origin both;
  std::ranges::set_union(a, b, std::back_inserter(both));
  both.resize(std::min(both.size(), most));
  return both;
}

bool Value::isOutput() const {
  return std::ranges::any_of(uses_, [](const Use& use) { return use.node == nullptr; });
}

Value* Value::current() {
  Value* value = this;
  while (value->replacement_) value = value->replacement_;
  return value;
}

Node::Node(Graph& graph, Op op, size_t id) : op_(std::move(op)), graph_(&graph), id_(id) {}
Node::~Node() = default;

Types typesOf(const Values& values) {
  Types types;
  types.reserve(values.size());
  for (const Value* value : values) types.push_back(value->type());
  return types;
}

std::vector<Node*> Graph::nodes() const {
  std::vector<Node*> nodes;
  for (Node* node = first_; node; node = node->next_) nodes.push_back(node);
  return nodes;
}

Value* Graph::addValue(Type type) { return &values_.emplace_back(*this, std::move(type), values_.size()); }

Value* Graph::addInput(Type type, std::string name) {
  inputs_.push_back(addValue(std::move(type)));
  inputs_.back()->name = std::move(name);
  return inputs_.back();
}

Value* Graph::exchangeInput(size_t index, Type type) {
  Value* input = addValue(std::move(type));
  input->name = std::exchange(inputs_.at(index)->name, {});
  return inputs_[index] = input;
}

void Graph::removeInput(size_t index) {
  ensure(inputs_.at(index)->uses_.empty(), "an input that is in use was removed");
  inputs_.erase(inputs_.begin() + static_cast<ptrdiff_t>(index));
}

Value* Graph::addConstant(Constant constant) {
  Value* value = addValue(constant.type());
  value->constant_ = std::make_unique<const Constant>(std::move(constant));
  return value;
}

Node* Graph::addNode(const Op& op, const Values& inputs, const Values& anchors, const Types& results, Node* before) {
  Node* node = &nodes_.emplace_back(*this, op, nodes_.size());
  node->inputs_ = inputs;
  node->anchors_ = anchors;
  node->usePositions_.resize(inputs.size() + anchors.size());
  for (size_t slot = 0; slot < node->usePositions_.size(); ++slot) link({node, slot});
  for (const Type& type : results) node->outputs_.emplace_back(addValue(type))->producer_ = node;

  Node*& previousOfNext = before ? before->previous_ : last_;
  node->next_ = before;
  node->previous_ = std::exchange(previousOfNext, node);
  (node->previous_ ? node->previous_->next_ : first_) = node;
  return node;
}

void Graph::setOutputs(const Values& outputs) {
  for (size_t slot = 0; slot < outputs_.size(); ++slot) unlink({nullptr, slot});
  outputs_ = outputs;
  outputPositions_.resize(outputs_.size());
  for (size_t slot = 0; slot < outputs_.size(); ++slot) link({nullptr, slot});
}

Value*& Graph::operandAt(Use use) {
  if (!use.node) return outputs_[use.slot];
  const size_t inputCount = use.node->inputs_.size();
  return use.slot < inputCount ? use.node->inputs_[use.slot] : use.node->anchors_[use.slot - inputCount];
}

size_t& Graph::positionOf(Use use) { return (use.node ? use.node->usePositions_ : outputPositions_)[use.slot]; }

void Graph::link(Use use) {
  Value* value = operandAt(use);
  ensure(value && value->graph_ == this, "an operand is missing or belongs to another graph");
  positionOf(use) = value->uses_.size();
  value->uses_.push_back(use);
}

void Graph::unlink(Use use) {
  std::vector<Use>& uses = operandAt(use)->uses_;
  const size_t position = positionOf(use);
  uses[position] = uses.back();
  positionOf(uses[position]) = position;
  uses.pop_back();
}

void Graph::setOperand(Use use, Value* value) {
  unlink(use);
  operandAt(use) = value;
  link(use);
}

void Graph::replace(Value* old, Value* replacement, size_t firstNew) {
  if (old == replacement) return;
  if (replacement->id_ >= firstNew) {
    if (replacement->name.empty()) replacement->name = old->name;
    if (old->type_.isRanked() && replacement->type_.isRanked() && !replacement->constant_) {
      Shape sizes = old->shape();
      for (size_t axis = 0; axis < sizes.size(); ++axis)
        if (replacement->shape().at(axis).isStatic()) sizes[axis] = replacement->shape()[axis];
      replacement->type_ = replacement->type_.withShape(std::move(sizes));
    }
  }
  while (!old->uses_.empty()) setOperand(old->uses_.back(), replacement);
  old->replacement_ = replacement;
}

void Graph::erase(Node* node) {
  for (size_t slot = 0; slot < node->usePositions_.size(); ++slot) unlink({node, slot});
  (node->previous_ ? node->previous_->next_ : first_) = node->next_;
  (node->next_ ? node->next_->previous_ : last_) = node->previous_;
  node->isErased_ = true;
}

void Graph::eraseIfDead(Node* node) {
  std::vector<Node*> pending{node};
  while (!pending.empty()) {
    node = pending.back();
    pending.pop_back();
    if (!node || node->isErased_ || !isDead(*node)) continue;
    for (size_t slot = 0; slot < node->usePositions_.size(); ++slot)
      pending.push_back(operandAt({node, slot})->producer_);
    erase(node);
  }
}

std::vector<Graph*> withSubgraphs(Graph& graph) {
  std::vector<Graph*> graphs{&graph};
  for (size_t i = 0; i < graphs.size(); ++i)
    for (const Node* node = graphs[i]->first(); node; node = node->next())
      for (const auto& subgraph : node->subgraphs) graphs.push_back(subgraph.get());
  return graphs;
}

}  // namespace ferry
