// Each variable of a TF1 loop is a ring of steps, and each value from outside is an Enter on its own:
//
//   Enter -> Merge -> Switch -> Exit
//              ^        |
//     NextIteration <- body
//
// The Merges and the lone Enters become the parameters of a While, and the Switches merely hand their value on.
#include <algorithm>
#include <map>
#include <set>

#include "base/error.h"
#include "formats/tensorflow/messages.h"
#include "formats/tensorflow/structure.h"

namespace ferry::tensorflow {
namespace {

bool isEnter(const Step* step) { return step->is("Enter RefEnter"); }

struct Frame {
  std::vector<Step*> merges;
  std::vector<Step*> enters;
  std::vector<Step*> switches;
  std::vector<std::pair<Step*, Step*>> exits;  // each with its variable's Merge
};

// The Enter that starts a loop variable, if the step is that variable's Merge.
Step* enterOf(const Step& merge) {
  if (!merge.is("Merge RefMerge") || merge.inputs.size() != 2) return nullptr;
  const auto isBackEdge = [](Port port) { return port.step->is("NextIteration RefNextIteration"); };
  if (std::ranges::count_if(merge.inputs, isBackEdge) != 1) return nullptr;
  Step* first = withoutIdentities(merge.inputs[isBackEdge(merge.inputs[0]) ? 1 : 0]).step;
  return isEnter(first) ? first : nullptr;
}

// The variable's Merge, if the step is the Switch that ends its loop.
Step* mergeOf(const Step& step) {
  if (!step.is("Switch RefSwitch") || withoutIdentities(step.input(1)).step->op != "LoopCond") return nullptr;
  Step* merge = withoutIdentities(step.input(0)).step;
  return enterOf(*merge) ? merge : nullptr;
}

// Inlined copies of one function have frames of the same name, but each has its own call.
using FrameKey = std::pair<std::string, size_t>;
FrameKey keyOf(const Step& enter) { return {enter.attributes["frame_name"].s(), enter.scope}; }

std::map<FrameKey, Frame> framesIn(const std::vector<Step*>& steps) {
  std::map<FrameKey, Frame> frames;
  for (Step* step : steps) {
    if (isEnter(step)) frames[keyOf(*step)].enters.push_back(step);
    if (const Step* enter = enterOf(*step)) frames[keyOf(*enter)].merges.push_back(step);
    if (const Step* merge = mergeOf(*step)) frames[keyOf(*enterOf(*merge))].switches.push_back(step);
    if (!step->is("Exit RefExit")) continue;
    const Port source = withoutIdentities(step->input(0));
    if (Step* merge = source.index == 0 ? mergeOf(*source.step) : nullptr)
      frames[keyOf(*enterOf(*merge))].exits.emplace_back(step, merge);
  }
  return frames;
}

void becomeParameter(Step& step, Step& loop, Port next) {
  for (Region& region : loop.regions) region.parameters.push_back({&step});
  loop.regions[1].results.push_back(next);
  step.op = "Parameter";
  step.inputs.clear();
  step.controls.clear();
}

void collapse(Program& program, const std::string& name, const Frame& frame) {
  const auto conditionOf = [](const Step* step) { return withoutIdentities(step->input(1)).step; };
  const Step* condition = conditionOf(frame.switches.at(0));
  if (!std::ranges::all_of(frame.switches, [&](const Step* step) { return conditionOf(step) == condition; }))
    unsupported("the loop ", name, " has more than one condition");

  Step& loop = program.add(name, "While");
  loop.regions = {{.results = {condition->input(0)}}, {}};
  std::set<const Step*> starters;
  for (const Step* enter : frame.enters)
    loop.controls.insert(loop.controls.end(), enter->controls.begin(), enter->controls.end());
  for (Step* merge : frame.merges) {
    const Step* enter = enterOf(*merge);
    starters.insert(enter);
    loop.inputs.push_back(enter->input(0));
    becomeParameter(*merge, loop, merge->inputs[withoutIdentities(merge->inputs[0]).step == enter ? 1 : 0]);
  }
  for (Step* enter : frame.enters) {
    if (starters.contains(enter)) continue;
    if (!enter->attributes["is_constant"].b()) unsupported("the value ", enter->name, " enters only a first pass");
    loop.inputs.push_back(enter->input(0));
    becomeParameter(*enter, loop, {enter});
  }
  for (Step* step : frame.switches) {
    step->op = "IdentityN";
    step->inputs[1] = step->inputs[0];
  }
  for (const auto& [exit, merge] : frame.exits) {
    exit->op = exit->op == "RefExit" ? "RefIdentity" : "Identity";
    exit->inputs = {{&loop, static_cast<int>(std::ranges::find(frame.merges, merge) - frame.merges.begin())}};
    exit->controls.clear();
  }
}

void rejectCycles(const Region& region, int depth) {
  constexpr int deepestNesting = 100;
  if (depth > deepestNesting) invalid("its loops and branches hold each other, or nest too deeply");
  std::set<const Step*> done;
  for (const Port parameter : region.parameters) done.insert(parameter.step);
  for (const Step* step : stepsOf(region)) {
    if (!std::ranges::all_of(step->inputs, [&](Port input) { return done.contains(input.step); }))
      invalid("the node ", step->name, " depends on its own result, but is not in a loop that we recognise");
    done.insert(step);
    for (const Region& inner : step->regions) rejectCycles(inner, depth + 1);
  }
}

}  // namespace

void collapseFrames(Program& program, const Region& main) {
  for (const auto& [key, frame] : framesIn(allStepsOf(main))) {
    if (frame.exits.empty() && !frame.merges.empty())
      unsupported("an output lies inside the loop ", key.first, "; choose a tensor after its Exit");
    if (!frame.exits.empty()) collapse(program, key.first, frame);
  }
  rejectCycles(main, 0);
}

}  // namespace ferry::tensorflow
