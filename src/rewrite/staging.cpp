#include "rewrite/staging.h"

#include <algorithm>

#include "base/error.h"
#include "base/trace.h"
#include "ir/invariants.h"

namespace ferry {

Staging::Staging(Node& root)
    : root_(root), previous_(root.previous()), firstNewValue_(root.graph().valueCount()), builder_(root) {}

Staging::~Staging() {
  while (!isCommitted_ && root_.previous() != previous_) root_.graph().erase(root_.previous());
}

std::vector<Node*> Staging::nodesFor(const Values& results) {
  const auto isNeeded = [&](const Value* value) {
    return !value->uses().empty() || std::ranges::count(results, value) > 0;
  };
  std::vector<Node*> nodes;
  for (Node* node = root_.previous(); node != previous_; node = node->previous()) {
    if (std::ranges::any_of(node->outputs(), isNeeded))
      nodes.push_back(node);
    else
      root_.graph().erase(node);
  }
  std::ranges::reverse(nodes);
  return nodes;
}

bool Staging::keepsSymbols(const Values& results) const {
  for (size_t i = 0; i < results.size(); ++i) {
    const Value* old = root_.output(i);
    if (!results[i] || !old->type().isRanked() || old->uses().empty()) continue;
    for (int64_t axis = 0; axis < old->rank(); ++axis) {
      const Dim& size = results[i]->dim(axis);
      const bool takesOver = size == old->dim(axis) || (results[i]->id() >= firstNewValue_ && !size.isStatic());
      // Any other node that reveals it may be gone by the time that it is needed.
      const bool isKept =
          !old->dim(axis).isSymbol() || takesOver || findAnchor(root_.graph(), root_.graph().first(), old->dim(axis));
      if (!isKept) return false;
    }
  }
  return true;
}

void Staging::commit(const Values& results, std::string_view rule) {
  ensure(results.size() == root_.outputs().size(), "the rule ", rule, " gave ", results.size(), " results");
  for (size_t i = 0; i < results.size(); ++i) {
    if (!results[i]) continue;
    const Type& wanted = root_.output(i)->type();
    Value* result = results[i]->current();
    ensure(areCompatible(wanted, result->type()), "the rule ", rule, " turned ", wanted, " into ", result->type());
    root_.graph().replace(root_.output(i), result, firstNewValue_);
  }
  trace("  ", rule, ": ", root_.op().label(), " ", root_.output()->name);
  root_.graph().erase(&root_);
  isCommitted_ = true;
}

bool touchesQuantized(const Node& node) {
  return std::ranges::any_of(node.inputs(), &Value::isQuantized) ||
         std::ranges::any_of(node.outputs(), &Value::isQuantized);
}

}  // namespace ferry
