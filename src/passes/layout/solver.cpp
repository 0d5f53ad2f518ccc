// A tensor costs one Transpose for each order that it is needed in beyond the first. Starting from a tensor that is
// needed in several, one of them is proposed to every node it can spread to; a minimum cut then decides exactly which
// of those nodes should take the proposal. With two orders in play, as in most models, one such move is the optimum.
#include <algorithm>
#include <map>
#include <set>

#include "base/trace.h"
#include "ops/shaping.h"
#include "passes/layout/min_cut.h"
#include "passes/layout/network.h"

namespace ferry {
namespace {

constexpr int64_t reshapeCost = 64;
constexpr int mostRounds = 6;

using Terminal = Network::Terminal;
using Seed = std::pair<size_t, Ints>;  // a family, and an order of it

class Move {
 public:
  Move(Network& network, const Target& target) : network_(network), target_(target) {}

  // Adds what it passes to `spread`: the same move would start from any of them.
  void propose(const Seed& seed, std::set<Seed>& spread) {
    std::vector<Seed> queue{seed};
    reached_.insert(seed.first);
    for (size_t next = 0; next < queue.size(); ++next) {
      const auto [family, order] = queue[next];
      spread.emplace(family, order);
      for (const Terminal& terminal : network_.families[family].terminals) {
        const Arrangement* proposed = proposeAt(terminal, order);
        const Values ports = proposed ? portsOf(*terminal.node) : Values();
        for (size_t port = 0; port < ports.size(); ++port) {
          const Network::Member& member = network_.members[ports[port]->id()];
          if (member.family != Network::none && reached_.insert(member.family).second)
            queue.emplace_back(member.family, permuted(member.order, proposed->orders[port]));
        }
      }
    }
  }

  // Says whether any node took its proposal.
  bool decide() {
    if (proposals_.empty()) return false;
    for (const size_t family : reached_) {
      const Value* root = network_.families[family].root;
      addCosts(family, transposeCost(root->type()),
               [&](const Terminal&, const Ints& order) { return withoutUnitAxes(order, root->shape()); });
      // A Reshape takes and gives its unit axes in any place.
      addCosts(family, reshapeCost, [](const Terminal& terminal, const Ints& order) {
        return terminal.node && terminal.node->is<Reshape>() ? std::nullopt : std::optional(order);
      });
    }
    const std::vector<bool> takesProposal = cut_.solve();
    bool changed = false;
    for (auto& [id, proposal] : proposals_) {
      if (!takesProposal[proposal.vertex]) continue;
      network_.arrangements[id] = std::move(proposal.arrangement);
      changed = true;
    }
    return changed;
  }

 private:
  struct Proposal {
    Arrangement arrangement;
    MinCut::Vertex vertex;  // on the sink's side if it is taken
  };
  // Who needs one order of a tensor.
  struct Demand {
    bool isCertain = false;
    std::vector<MinCut::Vertex> ifKept;
    std::vector<MinCut::Vertex> ifTaken;
  };

  const Arrangement* proposeAt(const Terminal& terminal, const Ints& order) {
    const Node* node = terminal.node;
    if (!node || proposals_.contains(node->id()) || network_.orderAt(terminal) == order) return nullptr;
    std::optional<Arrangement> arrangement =
        arrange(*node, terminal.port, permuted(inverse(terminal.base), order), target_);
    if (!arrangement) return nullptr;
    const MinCut::Vertex vertex = cut_.addVertex();
    cut_.addEdge(MinCut::source, vertex, arrangement->cost);
    if (const auto& current = network_.arrangements[node->id()]) cut_.addEdge(vertex, MinCut::sink, current->cost);
    return &proposals_.emplace(node->id(), Proposal{std::move(*arrangement), vertex}).first->second.arrangement;
  }

  // Charges `cost` for each distinct key in use. A key that some need if they keep their order and others if they take
  // the proposal may be charged twice, which can only hide a gain.
  void addCosts(size_t family, int64_t cost,
                const std::function<std::optional<Ints>(const Terminal&, const Ints&)>& keyOf) {
    std::map<Ints, Demand> demands;
    for (const Terminal& terminal : network_.families[family].terminals) {
      const std::optional<Ints> kept = keyOf(terminal, network_.orderAt(terminal));
      if (!kept) continue;
      const auto proposal = terminal.node ? proposals_.find(terminal.node->id()) : proposals_.end();
      const Ints taken = proposal == proposals_.end()
                             ? *kept
                             : *keyOf(terminal, network_.orderAt(terminal, &proposal->second.arrangement));
      if (taken == *kept) {
        demands[taken].isCertain = true;
        continue;
      }
      demands[*kept].ifKept.push_back(proposal->second.vertex);
      demands[taken].ifTaken.push_back(proposal->second.vertex);
    }
    for (const auto& [key, demand] : demands) {
      if (demand.isCertain) continue;
      const MinCut::Vertex anyKeeps = cut_.addVertex();
      const MinCut::Vertex anyTakes = cut_.addVertex();
      cut_.addEdge(anyKeeps, MinCut::sink, cost);
      cut_.addEdge(MinCut::source, anyTakes, cost);
      for (const MinCut::Vertex vertex : demand.ifKept) cut_.addEdge(vertex, anyKeeps, MinCut::infinite);
      for (const MinCut::Vertex vertex : demand.ifTaken) cut_.addEdge(anyTakes, vertex, MinCut::infinite);
    }
  }

  Network& network_;
  const Target& target_;
  MinCut cut_;
  std::map<size_t, Proposal> proposals_;  // by node id
  std::set<size_t> reached_;              // families
};

bool improve(Network& network, const Target& target) {
  bool changed = false;
  std::set<Seed> spread;
  for (size_t family = 0; family < network.families.size(); ++family) {
    std::set<Ints> orders;
    for (const Terminal& terminal : network.families[family].terminals) orders.insert(network.orderAt(terminal));
    if (orders.size() < 2) continue;
    for (const Ints& order : orders) {
      if (spread.contains({family, order})) continue;
      Move move(network, target);
      move.propose({family, order}, spread);
      changed |= move.decide();
    }
  }
  return changed;
}

}  // namespace

void solve(Network& network, const Target& target) {
  for (int round = 0; round < mostRounds; ++round)
    if (!improve(network, target)) return;
  trace("the layout search stops at its cap of ", mostRounds, " rounds");
}

}  // namespace ferry
