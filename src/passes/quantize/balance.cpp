#include "passes/quantize/balance.h"

#include <algorithm>
#include <cmath>

#include "ops/convolution.h"
#include "ops/formulas/expr.h"
#include "ops/pooling.h"
#include "rewrite/analysis/layers.h"

namespace ferry {
namespace {

// No channel is scaled up by more than 32: one that is nearly zero in these samples may be large in others.
constexpr double smallestShare = 1. / 32;
// An extra Mul is added only if the largest channel is this many times the median one.
constexpr double leastImbalance = 4;

using Reaches = std::vector<double>;

bool ownsWeights(const Node& node) {
  const auto isOwn = [](const Value* operand) { return operand->constant() && operand->element() == DType::Float32; };
  return node.op().traits().isLayer && std::ranges::all_of(std::span(node.inputs()).subspan(1), isOwn) &&
         node.input(1)->uses().size() == 1;
}

bool isDepthwise(const Node& layer) {
  return layer.input(1)->dim(-1) == 1 && layer.input(1)->dim(0) == layer.input()->dim(channelAxisOf(layer));
}

bool takesChannels(const Use& use, int64_t axis) {
  return use.node && use.slot == 0 && ownsWeights(*use.node) && channelAxisOf(*use.node) == axis &&
         (isDepthwise(*use.node) || use.node->input(1)->dim(-1) == use.node->input()->dim(axis));
}

bool isRectifier(Clamp range) { return range.isNone() || range == Clamp::relu(); }

// Whether node(x * factors) = node(x) * factors, for a positive factor on each channel.
bool passesFactors(const Node& node, int64_t axis) {
  if (const auto* pool = node.as<Pool>())
    return channelAxis(pool->layout, node.input()->rank()) == axis && isRectifier(pool->activation);
  if (const auto* pad = node.as<Pad>()) {
    const Constant* fill = node.inputs().back()->constant();
    return pad->before[axis] == 0 && pad->after[axis] == 0 && fill && fill->uniformValue() == 0;
  }
  return node.is<LeakyRelu>() || (node.is<Clip>() && isRectifier(node.as<Clip>()->range));
}

// The values that carry a tensor's channels unmixed, and the layers that they end in.
struct Region {
  // False if any of them has a user that could not undo a factor on each channel.
  bool grow(Value* value, int64_t axis) {
    values.push_back(value);
    return std::ranges::all_of(value->uses(), [&](const Use& use) {
      if (takesChannels(use, axis)) {
        layers.push_back(use.node);
        return true;
      }
      return use.node && use.slot == 0 && passesFactors(*use.node, axis) && grow(use.node->output(), axis);
    });
  }

  Values values;
  std::vector<Node*> layers;
};

bool isImbalanced(Reaches reaches) {
  std::ranges::sort(reaches);
  return !reaches.empty() && reaches.back() > leastImbalance * reaches[reaches.size() / 2];
}

// What to divide each channel by. The next layer's weights are multiplied by the same numbers. If that layer mixes
// channels, its rows then become uneven instead, so the square root splits the imbalance between the two.
Constant divisorsFor(Reaches reaches, bool isMixed) {
  const double largest = std::ranges::max(reaches);
  for (double& reach : reaches) {
    const double share = std::isnormal(largest) ? std::max(reach / largest, smallestShare) : 1;
    reach = isMixed ? std::sqrt(share) : share;
  }
  return Tensor::ofReals(DType::Float32, {std::ssize(reaches)}, reaches);
}

void multiplyOperand(Node& node, size_t slot, const Constant& factors, int64_t axis, Binary::Kind kind = Binary::Mul) {
  Builder b(node);
  const Expr old(b, node.input(slot));
  const Expr scaled = old.binary(kind, Expr(b, b.constant(factors)).alongAxis(axis, old->rank()));
  if (scaled->constant()) scaled->name = old->name;
  node.graph().setOperand({&node, slot}, scaled);
}

void divideResults(Node& layer, const Constant& divisors) {
  for (size_t slot = 1; slot < layer.inputs().size(); ++slot) multiplyOperand(layer, slot, divisors, 0, Binary::Div);
  layer.output()->name.clear();  // it is no longer the source's tensor
}

void multiplyInputs(const std::vector<Node*>& layers, const Constant& factors) {
  for (Node* layer : layers) multiplyOperand(*layer, 1, factors, isDepthwise(*layer) ? 0 : layer->input(1)->rank() - 1);
}

bool mixes(const std::vector<Node*>& layers) {
  return !std::ranges::all_of(layers, [](const Node* layer) { return isDepthwise(*layer); });
}

void balanceAfter(Node& layer, const Reaches& reaches, const NodeFilter& staysFloat) {
  const int64_t axis = channelAxisOf(layer);
  const std::vector<Use> uses = layer.output()->uses();
  if (Region region; region.grow(layer.output(), axis)) {
    const Constant divisors = divisorsFor(reaches, mixes(region.layers));
    divideResults(layer, divisors);
    multiplyInputs(region.layers, divisors);
    for (Value* value : region.values) value->name.clear();
  } else if (uses.size() == 1 && uses[0].node && staysFloat(*uses[0].node) && isImbalanced(reaches)) {
    const Constant divisors = divisorsFor(reaches, false);
    divideResults(layer, divisors);
    multiplyOperand(*uses[0].node, uses[0].slot, divisors, axis);
  }
}

void balanceBefore(Node& layer, const Reaches& reaches, const NodeFilter& staysFloat) {
  Value* x = layer.input();
  const int64_t axis = channelAxisOf(layer);
  std::vector<Node*> layers;
  for (const Use& use : x->uses())
    if (takesChannels(use, axis) && !staysFloat(*use.node)) layers.push_back(use.node);
  if (!std::ranges::contains(layers, &layer) || !isImbalanced(reaches)) return;
  const Constant divisors = divisorsFor(reaches, mixes(layers));
  Builder b(layer);
  b.origin = x->producer()->origin;
  Value* even = Expr(b, x) * (1 / Expr(b, b.constant(divisors))).alongAxis(axis, x->rank());
  for (Node* each : layers) x->graph().setOperand({each, 0}, even);
  multiplyInputs(layers, divisors);
}

}  // namespace

void balanceChannels(Graph& graph, const ChannelReaches& seen, const NodeFilter& staysFloat) {
  const size_t firstNew = graph.nodeCount();
  for (Node* node : graph.nodes()) {
    if (!ownsWeights(*node) || staysFloat(*node)) continue;
    const Node* before = node->input()->producer();
    if (before && before->id() < firstNew && staysFloat(*before))
      balanceBefore(*node, seen.inputs[node->id()], staysFloat);
    const Reaches& reaches = seen.results[node->id()];
    if (isRectifier(*activationOf(node->op())) && !reaches.empty()) balanceAfter(*node, reaches, staysFloat);
  }
}

}  // namespace ferry
