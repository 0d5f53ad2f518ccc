// A TF1 conditional has no borders. A Switch kills one of its results, whatever uses a dead value is dead too, and a
// Merge gives the one input that is alive. So each step gets its guards: the choices under which it is alive. The
// steps that a choice guards are that branch, and the Merges that join the choices of one selector are one If.
#include <algorithm>
#include <map>
#include <set>

#include "base/error.h"
#include "formats/tensorflow/messages.h"
#include "formats/tensorflow/structure.h"

namespace ferry::tensorflow {
namespace {

// For each selector, the result of its Switches that must be the live one.
using Guards = std::map<Port, int>;
constexpr int never = -1;  // two choices contradict each other

bool isSwitch(const Step& step) { return step.is("Switch RefSwitch _SwitchN"); }
bool isMerge(const Step& step) { return step.is("Merge RefMerge") && step.problem.words.empty(); }

void require(Guards& guards, Port selector, int choice) {
  int& known = guards.emplace(selector, choice).first->second;
  if (known != choice) known = never;
}

// A Merge's inputs, by the choice that each needs.
struct Join {
  Port selector;
  std::map<int, size_t> inputs;
  bool isIndexed = false;  // the selector is an integer
};

class Collapser {
 public:
  Collapser(Program& program, const Region& region) : program_(program), region_(region) {}

  void run() {
    for (Step* step : stepsOf(region_)) study(*step);
    while (!joins_.empty()) collapse(nextGroup());
  }

 private:
  Guards guardsOf(Port port) {
    Guards guards = guards_[port.step];
    if (isSwitch(*port.step)) require(guards, withoutIdentities(port.step->input(1)), port.index);
    return guards;
  }

  void study(Step& step) {
    if (isMerge(step)) return studyMerge(step);
    if (step.op == "_SwitchN") choiceCounts_[withoutIdentities(step.input(1))] = step.attributes["num_outs"].i();
    if (step.op == "ControlTrigger") return;
    Guards guards;
    const auto add = [&](const Guards& more) {
      for (const auto& [selector, choice] : more) require(guards, selector, choice);
    };
    for (const Port input : step.inputs) add(guardsOf(input));
    for (const Step* control : step.controls) add(guards_[control]);
    guards_[&step] = std::move(guards);
  }

  void studyMerge(Step& merge) {
    std::map<size_t, Guards> live;
    for (size_t i = 0; i < merge.inputs.size(); ++i)
      if (Guards guards = guardsOf(merge.inputs[i]);
          std::ranges::count(guards, never, &Guards::value_type::second) == 0)
        live.emplace(i, std::move(guards));
    if (live.size() <= 1) {
      const size_t only = live.empty() ? 0 : live.begin()->first;
      guards_[&merge] = guardsOf(merge.input(only));
      return handOn(merge, merge.inputs[only], indexConstant(merge, only));
    }
    for (const auto& [selector, choice] : live.begin()->second)
      if (tryJoin(merge, selector, live)) return;
    merge.problem = "no one predicate decides which of its inputs is alive";
  }

  // The inputs must cover the selector's choices, and agree in all other guards.
  bool tryJoin(Step& merge, Port selector, std::map<size_t, Guards> live) {
    Join join{selector, {}, choiceCounts_.contains(selector)};
    for (auto& [position, guards] : live) {
      const auto guard = guards.extract(selector);
      if (!guard || guards != live.begin()->second) return false;
      join.inputs.emplace(guard.mapped(), position);
    }
    const int64_t count = join.isIndexed ? choiceCounts_[selector] : 2;
    if (join.inputs.size() != live.size() || std::ssize(live) != count || join.inputs.rbegin()->first >= count)
      return false;
    guards_[&merge] = live.begin()->second;
    joins_.emplace(Port{&merge}, std::move(join));
    return true;
  }

  // Innermost first: Merges with one selector and the same guards, none of which needs another's result.
  std::vector<Step*> nextGroup() {
    const auto depth = [&](const auto& entry) { return guards_[entry.first.step].size(); };
    const auto& [leader, join] = *std::ranges::max_element(joins_, {}, depth);
    std::vector<Step*> group;
    std::set<const Step*> later;
    for (Step* step : stepsOf(region_)) {
      const auto found = joins_.find({step});
      const bool isAlike =
          found != joins_.end() && found->second.selector == join.selector && guards_[step] == guards_[leader.step];
      const bool isLater = std::ranges::any_of(step->inputs, [&](Port input) { return later.contains(input.step); }) ||
                           std::ranges::any_of(step->controls, [&](Step* other) { return later.contains(other); });
      if (isAlike && !isLater) group.push_back(step);
      if (isAlike || isLater) later.insert(step);
    }
    return group.empty() ? std::vector{leader.step} : group;
  }

  void collapse(const std::vector<Step*>& merges) {
    const Join first = joins_.at({merges[0]});
    Step& choice = program_.add(merges[0]->name, first.isIndexed ? "Case" : "If", {first.selector});
    guards_[&choice] = guards_[merges[0]];
    choice.regions.resize(first.inputs.size());
    for (Step* merge : merges) {
      const Join join = std::move(joins_.extract({merge}).mapped());
      const int slot = static_cast<int>(choice.regions[0].results.size());
      for (const auto& [branch, position] : join.inputs) {
        Ports& results = choice.regions[static_cast<size_t>(branch)].results;
        results.insert(results.end(), {merge->inputs[position], indexConstant(*merge, position)});
      }
      handOn(*merge, {&choice, slot}, {&choice, slot + 1});
    }
    drawBorder(choice, first.selector);
  }

  // Whatever the branches use that the selector does not guard is an argument.
  void drawBorder(Step& choice, Port selector) {
    const auto isInside = [&](const Step* step) { return guards_[step].contains(selector); };
    std::set<Port> arguments;
    std::set<Step*> seen;
    Ports pending;
    for (const Region& branch : choice.regions)
      pending.insert(pending.end(), branch.results.begin(), branch.results.end());
    while (!pending.empty()) {
      const Port port = pending.back();
      pending.pop_back();
      if (!isInside(port.step)) arguments.insert(port);
      if (!isInside(port.step) || !seen.insert(port.step).second) continue;
      pending.insert(pending.end(), port.step->inputs.begin(), port.step->inputs.end());
      std::erase_if(port.step->controls, [&](Step* control) {
        if (isInside(control)) pending.push_back({control});
        if (!isInside(control)) choice.controls.push_back(control);
        return !isInside(control);
      });
    }
    choice.inputs.insert(choice.inputs.end(), arguments.begin(), arguments.end());
    for (Region& branch : choice.regions) branch.parameters.assign(arguments.begin(), arguments.end());
  }

  Port indexConstant(const Step& merge, size_t position) {
    Step& index = program_.add(text(merge.name, "/index", position), "Const");
    index.weights = Tensor::ofInts(DType::Int32, {}, {static_cast<int64_t>(position)});
    return {&index};
  }

  static void handOn(Step& merge, Port value, Port index) {
    merge.op = "IdentityN";
    merge.inputs = {value, index};
  }

  Program& program_;
  const Region& region_;
  std::map<const Step*, Guards> guards_;
  std::map<Port, int64_t> choiceCounts_;
  std::map<Port, Join> joins_;  // of the Merges still to be collapsed
};

}  // namespace

void collapseSwitches(Program& program, const Region& main) {
  const std::vector<Step*> steps = allStepsOf(main);
  if (std::ranges::none_of(steps, [](const Step* step) { return isMerge(*step); })) return;
  std::vector<const Region*> regions{&main};
  for (const Step* step : steps)
    for (const Region& region : step->regions) regions.push_back(&region);
  for (const Region* region : regions) Collapser(program, *region).run();
}

}  // namespace ferry::tensorflow
