#include "formats/kit/emitter.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "ir/core_ops.h"
#include "ops/shaping.h"
#include "passes/sizes.h"

namespace ferry {
namespace {

// A size fits in 32 bits, but a number that the model works out from one, such as a hash, may not.
bool hasLargeNumber(const Dim& dim) {
  constexpr int64_t large = 1 << 16;
  return dim.valueOr(0) > large || dim.valueOr(0) < -large || std::ranges::any_of(dim.operands(), hasLargeNumber);
}

}  // namespace

std::string UniqueNames::claim(const std::string& wanted) {
  std::string name = wanted;
  while (name.empty() || !taken_.insert(name).second) name = text(wanted, "_", ++nextNumber_[wanted]);
  return name;
}

GraphEmitter::GraphEmitter(Graph& graph, const Target& target, const Model& model)
    : graph_(graph),
      target_(target),
      model_(model),
      sizeComputer_(std::make_unique<SizeComputer>(graph, target, target.sizeType())) {}

GraphEmitter::~GraphEmitter() = default;

void GraphEmitter::separateOutputs() {
  std::set<size_t> seen;
  for (size_t slot = 0; slot < graph_.outputs().size(); ++slot) {
    Value* output = graph_.outputs()[slot];
    if (output->producer() && !output->producedBy<Sizes>() && seen.insert(output->id()).second) continue;
    // Not through Builder, which would fold a constant's copy away.
    Node* copy = graph_.addNode(Identity(), {output}, {}, {output->type()}, nullptr);
    if (output->producer()) copy->origin = output->producer()->origin;
    graph_.setOperand({nullptr, slot}, copy->output());
    if (const std::vector<Problem> problems = legalise(*copy, target_); !problems.empty())
      unsupported("the output ", output->name, " cannot be a tensor of its own: ", problems[0].reason);
  }
}

void GraphEmitter::emitNodes() {
  for (Node* node : graph_.nodes()) {
    current_ = node;
    try {
      if (const auto* known = node->as<Sizes>()) {
        SizeComputer wide(graph_, target_, DType::Int64);
        const bool needsWide = known->element == DType::Int64 && std::ranges::any_of(known->elements, hasLargeNumber);
        graph_.replace(node->output(), computeWith(needsWide ? wide : *sizeComputer_, known->elements,
                                                   known->element.dtype, known->shape));
      } else if (!node->is<ReadSizes>()) {
        emit(*node);
        sizeComputer_->notice(*node);
      }
    } catch (const Error& error) {
      if (!error.blamesModel() || !error.nodes.empty()) throw;
      const std::string name = nameFor(*node);
      throw Error(error.code, message("the node ", name, " cannot be written: ", error.message), {name});
    }
  }
}

Value* GraphEmitter::sizes(const Shape& elements, DType dtype, std::optional<Ints> shape) {
  return computeWith(*sizeComputer_, elements, dtype, shape ? *shape : Ints{std::ssize(elements)});
}

Value* GraphEmitter::computeWith(SizeComputer& computer, const Shape& elements, DType dtype, const Ints& shape) {
  Node* const user = current_;
  Node* const previous = user->previous();
  Value* result = computer.compute(*user, elements, dtype, shape);
  for (current_ = previous ? previous->next() : graph_.first(); current_ != user; current_ = current_->next())
    emit(*current_);
  return result;
}

Value* GraphEmitter::newShape(const Shape& shape, DType dtype) {
  Shape elements = shape;
  const auto dynamic = std::ranges::find_if_not(elements, &Dim::isStatic);
  if (dynamic != elements.end()) *dynamic = -1;
  // Beside a size of 0, a -1 could stand for anything.
  const bool isSafe = isStatic(elements) && std::ranges::count(elements, Dim(0)) == 0;
  return sizes(isSafe ? elements : shape, dtype);
}

std::string GraphEmitter::nameFor(const Node& node) const {
  return node.origin.empty() ? std::string(node.op().label()) : model_.sourceNodes[node.origin[0]].name;
}

std::string GraphEmitter::nameFor(const Value& value) const {
  if (!value.name.empty()) return value.name;
  if (const Node* node = value.producer())
    return node->origin.empty() ? nameFor(*node) : text(nameFor(*node), "/", node->op().label());
  return value.constant() ? "constant" : "input";
}

}  // namespace ferry
