// A rule that makes a graph smaller or faster, and the engine that applies such rules until none fits.
//
// Each rewrite/simplify/NAME.cpp defines `std::vector<Simplification> NAMESimplifications()`, and each
// rewrite/fuse/NAME.cpp `std::vector<Fusion> NAMEFusions()`. library.cpp puts them in order.
//
// The engine sees to what rules would forget: inner values that are used elsewhere, quantized nodes, a constant that
// broadcasts the result to another shape, provenance, and, once there is a target, that it accepts the new nodes.
#pragma once

#include "ir/builder.h"
#include "rewrite/pattern.h"

namespace ferry {

class Target;

// What replaces the root's results. `{}` declines. A result that nothing uses may be null.
struct Rewritten {
  Rewritten() = default;
  Rewritten(Values values) : values(std::move(values)) {}
  template <std::convertible_to<Value*> T>
  Rewritten(const T& value) : values(1, value) {}

  Values values;
};

struct Rule {
  std::string_view name;
  Pattern pattern;
  std::function<Rewritten(const Match&, Builder&)> rewrite;
  bool isExact = false;        // also for quantized nodes: see Lowering
  bool allowsSharing = false;  // it pays even if inner values have other users and so stay
};

// An exact rule that steps over an inner node, and so pays whether or not that node has other users.
Rule stepOver(std::string_view name, const Pattern& pattern, std::function<Rewritten(const Match&, Builder&)> rewrite);

using Simplification = Rule;
using Fusion = Rule;

// Covers subgraphs, and says whether anything changed. With a target, a rule applies only if it accepts every new node.
bool applyRules(Graph& graph, std::span<const Rule> rules, const Target* target = nullptr);

}  // namespace ferry
