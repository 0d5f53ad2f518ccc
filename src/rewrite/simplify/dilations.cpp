// BatchToSpace(Conv(SpaceToBatch(x))) is a dilated convolution. A 1-D one has Reshapes around its 2-D Conv.
#include <algorithm>

#include "ops/blocks.h"
#include "ops/convolution.h"
#include "ops/formulas/expr.h"
#include "rewrite/rule.h"

namespace ferry {
namespace {

Rule raiseDilatedConv() {
  const Capture x;
  const Capture spread;
  const Capture convolved;
  const Pattern operand = as(spread, op<SpaceToBatch>(x));
  const Pattern image = either(operand, op<Reshape>(operand));
  const Pattern conv = as(convolved, either(op<Conv>(image, Capture()), op<Conv>(image, Capture(), Capture())));
  const auto rewrite = [=](const Match& m, Builder& b) -> Rewritten {
    const SpaceToBatch& first = *m.node(spread).as<SpaceToBatch>();
    const BatchToSpace& last = *m.root().as<BatchToSpace>();
    const Node& node = m.node(convolved);
    Conv dilated = *node.as<Conv>();
    const Window& window = dilated.window;
    const bool isPlain = !window.isPadded() && !window.isStrided() && !window.isDilated();
    if (!isPlain || dilated.layout != Layout::ChannelsLast || first.block != last.block) return {};
    if (m[x]->rank() != std::ssize(first.block) + 2 || node.input()->rank() < m[x]->rank()) return {};

    const Ints added = sequence(1, 1 + node.input()->rank() - m[x]->rank());
    const auto withUnitAxes = [&](Shape shape) {
      shape.insert(shape.begin() + 1, added.size(), 1);
      return shape;
    };
    if (node.input()->shape() != withUnitAxes(m[spread]->shape())) return {};
    if (node.output()->shape() != withUnitAxes(m.root().input()->shape())) return {};

    Shape before;
    Shape after;
    for (size_t i = 0; i < first.block.size(); ++i) {
      before.push_back(first.before[i] - last.before[i]);
      after.push_back(first.after[i] - last.after[i]);
    }
    std::ranges::copy(first.block, dilated.window.dilations.begin() + std::ssize(added));
    const Expr padded = Expr(b, m[x]).pad(afterBatch(before, m[x]->rank()), afterBatch(after, m[x]->rank()));
    return padded.unsqueeze(added).apply(dilated, {node.inputs().begin() + 1, node.inputs().end()}).squeeze(added);
  };
  return {"raise-dilated-conv", op<BatchToSpace>(either(conv, op<Reshape>(conv))), rewrite};
}

}  // namespace

std::vector<Simplification> dilationsSimplifications() { return {raiseDilatedConv()}; }

}  // namespace ferry
