#include "passes/layout/arrangement.h"

#include <algorithm>

#include "ir/core_ops.h"
#include "ops/formulas/expr.h"

namespace ferry {
namespace {

bool isPinned(const Value* value) {
  if (!value->type().isRanked()) return true;
  return !isFreeToReorder(value) && value->element().isPerAxis();
}

// `moving` in the places that its axes have among themselves, and all other axes where they were.
Ints aroundTheRest(const Ints& moving, int64_t rank) {
  Ints order = sequence(0, rank);
  auto next = moving.begin();
  for (int64_t& axis : order)
    if (contains(moving, axis)) axis = *next++;
  return order;
}

// An order passes through a Reshape if each group of split or merged axes stays together and in sequence.
std::optional<Arrangement> arrangeReshape(const Node& node, size_t port, const Ints& order) {
  const Values ports = portsOf(node);
  const Value* near = ports[port];
  const Value* far = ports[1 - port];
  const std::vector<ReshapeGroup> groups = factorReshape(near->shape(), far->shape());
  const Ints wanted = withoutUnitAxes(order, near->shape());
  Ints nearOrder;
  Ints farOrder;
  for (const int64_t axis : wanted)
    for (const ReshapeGroup& group : groups) {
      if (group.from.empty() || group.to.empty()) return std::nullopt;
      if (group.from[0] != axis) continue;
      nearOrder.insert(nearOrder.end(), group.from.begin(), group.from.end());
      farOrder.insert(farOrder.end(), group.to.begin(), group.to.end());
    }
  if (nearOrder != wanted) return std::nullopt;
  Arrangement arrangement{.orders = {order, aroundTheRest(farOrder, far->rank())}};
  std::swap(arrangement.orders[0], arrangement.orders[port]);
  return arrangement;
}

std::optional<Arrangement> arrangeAligned(const Node& node, const Alignment& alignment, size_t port,
                                          const Ints& order) {
  const Values ports = portsOf(node);
  const size_t operandCount = node.inputs().size();
  const size_t alignedCount = std::min(alignment.alignedOperands, operandCount);
  const int64_t rank = node.output()->rank() + (alignment.dropsActing ? std::ssize(alignment.acting) : 0);
  Ints kept = sequence(0, rank);
  if (alignment.dropsActing) std::erase_if(kept, [&](int64_t axis) { return contains(alignment.acting, axis); });

  Arrangement arrangement = Arrangement::original(node);
  if (port >= operandCount)
    arrangement.frame = aroundTheRest(permuted(kept, order), rank);
  else if (port < alignedCount && ports[port]->rank() == rank)
    arrangement.frame = order;
  else
    return std::nullopt;

  for (size_t i = 0; i < alignedCount; ++i) {
    if (isFreeToReorder(ports[i])) continue;
    if (ports[i]->rank() == rank)
      arrangement.orders[i] = arrangement.frame;
    else if (!keepsElementOrder(padded(ports[i]->shape(), rank), arrangement.frame))
      arrangement.cost += transposeCost(ports[i]->type());
  }
  Ints resultOrder;
  for (const int64_t axis : arrangement.frame)
    if (contains(kept, axis)) resultOrder.push_back(std::ranges::find(kept, axis) - kept.begin());
  std::fill(arrangement.orders.begin() + static_cast<ptrdiff_t>(operandCount), arrangement.orders.end(), resultOrder);
  return arrangement;
}

bool isAccepted(const Node& node, const Arrangement& arrangement, const Target& target) {
  Graph trial;
  Builder b(trial);
  const Values ports = portsOf(node);
  Values operands;
  Types results;
  for (size_t port = 0; port < ports.size(); ++port) {
    const Type& type = ports[port]->type();
    if (port >= node.inputs().size())
      results.push_back(type.withShape(permuted(type.shape(), arrangement.orders[port])));
    else if (isFreeToReorder(ports[port]))
      operands.push_back(b.add(Identity(), {ports[port]}));
    else
      operands.push_back(trial.addInput(type.withShape(permuted(type.shape(), arrangement.orders[port]))));
  }
  const auto [op, inputs] = arranged(b, node, arrangement, operands);
  const Verdict refusal = target.verdictOn(*trial.addNode(op, inputs, {}, results, nullptr));
  // The order of axes empties none, and the trial lacks the nodes that show which sizes are positive.
  return !refusal || refusal->limit == Limit::EmptyTensor;
}

}  // namespace

Values portsOf(const Node& node) {
  Values ports = node.inputs();
  ports.insert(ports.end(), node.outputs().begin(), node.outputs().end());
  return ports;
}

bool isFreeToReorder(const Value* value) { return weightsOf(value) != nullptr; }

Arrangement Arrangement::original(const Node& node) {
  Arrangement arrangement;
  for (const Value* port : portsOf(node))
    arrangement.orders.push_back(sequence(0, port->type().isRanked() ? port->rank() : 0));
  return arrangement;
}

std::optional<Arrangement> arrange(const Node& node, size_t port, const Ints& order, const Target& target) {
  if (std::ranges::any_of(portsOf(node), isPinned)) return std::nullopt;
  if (node.is<Reshape>()) return arrangeReshape(node, port, order);
  const std::optional<Alignment> alignment = node.op().alignment(typesOf(node.inputs()));
  if (!alignment) return std::nullopt;
  std::optional<Arrangement> arrangement = arrangeAligned(node, *alignment, port, order);
  return arrangement && isAccepted(node, *arrangement, target) ? arrangement : std::nullopt;
}

std::pair<Op, Values> arranged(Builder& b, const Node& node, const Arrangement& arrangement, Values operands) {
  if (node.is<Reshape>()) return {Reshape{permuted(node.output()->shape(), arrangement.orders[1])}, operands};
  const int64_t rank = std::ssize(arrangement.frame);
  const size_t alignedCount = std::min(node.op().alignment(typesOf(node.inputs()))->alignedOperands, operands.size());
  for (Value*& operand : std::span(operands).first(alignedCount)) {
    if (operand->rank() == 0 || (operand->rank() == rank && !isFreeToReorder(operand))) continue;
    const Shape shape = padded(operand->shape(), rank);
    if (!keepsElementOrder(shape, arrangement.frame)) {
      operand = Expr(b, operand).reshape(shape).transpose(arrangement.frame);
      continue;
    }
    // Runtimes have their fastest broadcasts for a plain vector.
    Shape moved = permuted(shape, arrangement.frame);
    const bool mayShrink = node.is<Binary>() && &operand == &operands[1] && operands[0]->rank() == rank;
    while (mayShrink && moved.size() > 1 && moved[0] == 1) moved.erase(moved.begin());
    operand = Expr(b, operand).reshape(moved);
  }
  return {node.op().reordered(arrangement.frame), operands};
}

int64_t transposeCost(const Type& type) {
  constexpr int64_t nominalSize = 32;
  constexpr int64_t costOfAnOp = 4096;
  constexpr int64_t ceiling = int64_t{1} << 40;  // so that sums cannot overflow
  const Dim bytes = elementCount(shapeOf(sizesOr(type.shape(), nominalSize))) * byteSize(type.dtype());
  return costOfAnOp + std::min(bytes.value(), ceiling);
}

Ints withoutUnitAxes(Ints order, const Shape& shape) {
  std::erase_if(order, [&](int64_t axis) { return shape[axis] == 1; });
  return order;
}

}  // namespace ferry
