// Lowerings that convolutions and pools have in common: layout, rank and the spelling of padding.
#include "ops/convolution.h"
#include "ops/pooling.h"
#include "rewrite/axes/spatial.h"
#include "rewrite/lowering.h"

namespace ferry {
namespace {

Values changeLayout(Builder& b, const Node& node, const Refusal& refusal) { return inLayout(b, node, refusal.layout); }

// One spatial axis becomes an image of one row.
Values addUnitAxis(Builder& b, const Node& node, const Refusal& refusal) {
  if (node.input()->rank() >= refusal.minRank) return {};
  Windowed parts(b, node);
  const int64_t axis = parts.axisOf(0);
  parts.x = parts.x.unsqueeze({axis});
  if (!parts.others.empty()) parts.others[0] = Expr(b, parts.others[0]).unsqueeze({1});
  parts.addUnitAxis();
  return {parts.add().squeeze({axis})};
}

bool isPlainlyPadded(const Node& node) {
  const auto* pool = node.as<Pool>();
  return !pool || !(pool->roundsUp || pool->countsPadding);
}

Values padAsSame(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  Windowed parts(b, node);
  if (parts.window.same || !isPlainlyPadded(node) || !parts.window.padsLikeSame(parts.sizes(), parts.kernel)) return {};
  parts.window.padBefore = parts.window.padAfter = Ints(parts.kernel.size(), 0);
  parts.window.same = true;
  return {parts.add()};
}

Values spellOutSame(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  Windowed parts(b, node);
  if (!parts.window.same || (node.is<Pool>() && node.as<Pool>()->roundsUp)) return {};
  for (size_t axis = 0; axis < parts.kernel.size(); ++axis) {
    const auto [before, after] = parts.window.padding(axis, parts.sizes()[axis], parts.kernel[axis]);
    if (!before.isStatic()) return {};
    parts.window.padBefore[axis] = before.value();
    // The most that any size needs adds no window for the others.
    parts.window.padAfter[axis] = after.valueOr(parts.window.reach(axis, parts.kernel[axis]) - 1 - before.value());
  }
  parts.window.same = false;
  return {parts.add()};
}

// A kernel of size 1 has nothing to dilate.
Values dropIdleDilation(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  Windowed parts(b, node);
  const Ints given = parts.window.dilations;
  for (size_t axis = 0; axis < given.size(); ++axis)
    if (parts.kernel[axis] == 1) parts.window.dilations[axis] = 1;
  return parts.window.dilations == given ? Values() : Values{parts.add()};
}

}  // namespace

std::vector<Lowering> windowsLowerings() {
  std::vector<Lowering> rules{{"change-layout", nullptr, Limit::Layout, changeLayout, true}};
  for (const OpKind* op : {&kindOf<Conv>, &kindOf<ConvTranspose>, &kindOf<Pool>})
    rules.push_back({"add-unit-axis", op, Limit::Rank, addUnitAxis, true});
  for (const OpKind* op : {&kindOf<Conv>, &kindOf<Pool>}) {
    rules.push_back({"pad-as-same", op, Limit::Padding, padAsSame, true});
    rules.push_back({"spell-out-same", op, Limit::Attribute, spellOutSame, true});
  }
  rules.push_back({"drop-idle-dilation", &kindOf<Pool>, Limit::Dilation, dropIdleDilation, true});
  return rules;
}

}  // namespace ferry
