// A convolution takes its channels in any order, if its weights follow. So it can pick them from where they were before
// any channel shuffle, and the shuffles go once no convolution needs them.
#include <algorithm>
#include <utility>

#include "ops/convolution.h"
#include "ops/formulas/expr.h"
#include "ops/indexing.h"
#include "rewrite/analysis/layers.h"
#include "rewrite/analysis/values.h"
#include "rewrite/rule.h"
#include "rewrite/staging.h"

namespace ferry {
namespace {

// For the result of Reshape, Transpose and Reshape that interleave groups along one axis: the Reshape into groups.
const Node* groupingBehind(const Value* value, int64_t axis) {
  const Value* moved = value->producedBy<Reshape>() ? value->producer()->input() : nullptr;
  const Value* grouped = moved && moved->producedBy<Transpose>() ? moved->producer()->input() : nullptr;
  if (!grouped || !grouped->producedBy<Reshape>() || grouped->rank() < axis + 2) return nullptr;
  const bool isShuffle = grouped->producer()->input()->type() == value->type() &&
                         moved->producedBy<Transpose>()->permutation == movingAxis(grouped->rank(), axis, axis + 1) &&
                         part(grouped->shape(), 0, axis) == part(value->shape(), 0, axis) &&
                         grouped->dim(axis) * grouped->dim(axis + 1) == value->dim(axis);
  return isShuffle ? grouped->producer() : nullptr;
}

bool cutsOrJoins(const Node& node, int64_t axis) {
  return (node.is<Slice>() || node.is<Split>() || node.is<Concat>()) &&
         node.op().alignment(typesOf(node.inputs())).value().acting == Ints{axis};
}

struct Channel {
  Value* tensor;
  int64_t index;
};

// Where the channel was one step earlier, if that step only moved whole channels.
std::optional<Channel> stepBack(Channel channel, int64_t axis) {
  const Node* node = channel.tensor->producer();
  if (!node) return std::nullopt;
  const auto sizeOf = [&](const Value* value) { return value->dim(axis).value(); };
  if (const Node* grouping = groupingBehind(channel.tensor, axis)) {
    const int64_t groups = sizeOf(grouping->output());
    return Channel{grouping->input(),
                   (channel.index % groups * (sizeOf(channel.tensor) / groups)) + (channel.index / groups)};
  }
  if (!cutsOrJoins(*node, axis)) return std::nullopt;
  if (const auto* slice = node->as<Slice>())
    return Channel{node->input(), slice->begin[axis].value() + (channel.index * slice->steps[axis])};
  if (node->is<Split>()) return Channel{node->input(), startOfPart(channel.tensor).value() + channel.index};
  size_t slot = 0;
  while (channel.index >= sizeOf(node->input(slot))) channel.index -= sizeOf(node->input(slot++));
  return Channel{node->input(slot), channel.index};
}

// Otherwise the shuffles would stay, and picking around them only adds copies.
bool endsInConvolutions(const Value* value, int64_t axis, int& stepsLeft) {
  return std::ranges::all_of(value->uses(), [&](const Use& use) {
    if (!use.node || --stepsLeft < 0) return false;
    if (use.node->is<Conv>()) return use.slot == 0;
    const bool mayShuffle = use.node->is<Reshape>() || use.node->is<Transpose>();
    return (mayShuffle || cutsOrJoins(*use.node, axis)) &&
           std::ranges::all_of(use.node->outputs(),
                               [&](const Value* next) { return endsInConvolutions(next, axis, stepsLeft); });
  });
}

bool comesFromNeedlessShuffle(const Value* x, int64_t axis) {
  const Node* node = x->producer();
  const Value* shuffled = node && !node->is<Concat>() && cutsOrJoins(*node, axis) ? node->input() : x;
  int stepsLeft = 200;
  return groupingBehind(shuffled, axis) && endsInConvolutions(shuffled, axis, stepsLeft);
}

// x's channels as a few runs of the tensors that they come from, and in `order` where each was in x.
Values runsOf(Builder& b, Value* x, int64_t axis, Ints& order) {
  std::vector<Channel> sources;
  for (int64_t index = 0; index < x->dim(axis).value(); ++index) {
    Channel& source = sources.emplace_back(x, index);
    while (const std::optional<Channel> earlier = stepBack(source, axis)) source = *earlier;
  }
  const auto placeOf = [&](int64_t index) { return std::pair(sources[index].tensor->id(), sources[index].index); };
  order = sequence(0, std::ssize(sources));
  std::ranges::sort(order, {}, placeOf);
  Values runs;
  for (size_t begin = 0, end = 1; begin < order.size(); ++end) {
    const Channel& first = sources[order[begin]];
    const auto count = static_cast<int64_t>(end - begin);
    if (end < order.size() && placeOf(order[end]) == std::pair(first.tensor->id(), first.index + count)) continue;
    runs.push_back(Expr(b, first.tensor).narrow(axis, first.index, count));
    begin = end;
  }
  return runs;
}

bool hasOwnWeights(const Node& conv) {
  return conv.input(1)->uses().size() == 1 &&
         std::ranges::all_of(std::span(conv.inputs()).subspan(1), &Value::constant);
}

// It passes any order of channels on.
bool isDepthwiseBefore(const Node& conv, int64_t axis) {
  const auto* inner = conv.input()->producedBy<Conv>();
  if (!inner || inner->layout != conv.as<Conv>()->layout || conv.input()->uses().size() > 1) return false;
  const Node& node = *conv.input()->producer();
  return node.input()->dim(axis) == inner->groups && node.output()->dim(axis) == inner->groups && hasOwnWeights(node) &&
         !touchesQuantized(node);
}

Rewritten readUnshuffled(const Match& m, Builder& b) {
  constexpr size_t mostRuns = 24;
  const Node& conv = m.root();
  const int64_t axis = channelAxisOf(conv);
  const Node* depthwise = isDepthwiseBefore(conv, axis) ? conv.input()->producer() : nullptr;
  Value* x = (depthwise ? depthwise : &conv)->input();
  if (conv.as<Conv>()->groups > 1 || !hasOwnWeights(conv) || !comesFromNeedlessShuffle(x, axis)) return {};

  Ints order;
  const Values runs = runsOf(b, x, axis, order);
  if (runs.size() > mostRuns) return {};
  Value* indices = b.constant(Tensor::ofInts(DType::Int32, {std::ssize(order)}, order));
  Values operands = conv.inputs();
  operands[0] = concat(b, runs, axis);
  operands[1] = b.add(Gather{x->rank() - 1}, {operands[1], indices});
  if (depthwise) {
    Values reordered{operands[0]};
    for (Value* operand : std::span(depthwise->inputs()).subspan(1))
      reordered.push_back(b.add(Gather(), {operand, indices}));
    const Origin own = std::exchange(b.origin, depthwise->origin);
    operands[0] = b.add(depthwise->op(), reordered);
    b.origin = own;
  }
  return b.add(conv.op(), operands);
}

}  // namespace

std::vector<Simplification> shufflesSimplifications() { return {{"read-unshuffled", op<Conv>(), readUnshuffled}}; }

}  // namespace ferry
