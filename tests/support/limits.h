// Targets with one limit each, for tests of the rules that serve all ops.
#pragma once

#include "base/text.h"
#include "support/graphs.h"

namespace ferry {

// Refuses the nodes of this label for which `breaksLimit` holds.
inline TestTarget::Judge refusing(std::string label, Refusal refusal, std::function<bool(const Node&)> breaksLimit) {
  return [=](const Node& node) { return node.op().label() == label && breaksLimit(node) ? refusal : Verdict(); };
}

// afterLegalising for statements that define y.
inline Labels lowered(std::string_view inputs, std::string_view statements, const TestTarget::Judge& judge) {
  return afterLegalising(text("(", inputs, ") { ", statements, " return y }"), judge);
}

}  // namespace ferry
