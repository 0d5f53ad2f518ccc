#include "formats/tensorflow/listing.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/error.h"
#include "formats/tensorflow/lister.h"
#include "formats/tensorflow/messages.h"
#include "formats/tensorflow/placeholders.h"
#include "formats/tensorflow/structure.h"

namespace ferry::tensorflow {
namespace {

// What the outputs depend on, and with it the next value of each variable that they read.
std::vector<Step*> neededSteps(Region region, const std::map<Port, Port>& written) {
  for (std::map<Port, Port> unread = written;;) {
    std::vector<Step*> steps = stepsOf(region, Edges::Data);
    const size_t known = region.results.size();
    for (Step* step : steps)
      if (const auto variable = unread.extract({step})) region.results.push_back(variable.mapped());
    if (region.results.size() == known) return steps;
  }
}

// TensorFlow asks for a placeholder even if only a control edge needs it, so it stays an input.
void keepControlInputs(Program& program, Region& main, const std::vector<Step*>& reached) {
  const std::vector<Step*> needed = stepsOf(main, Edges::Data);
  Ports ports{main.results.at(0)};
  for (Step* step : reached)
    if (isPlaceholder(*step) && std::ranges::count(needed, step) == 0) ports.push_back({step});
  if (ports.size() > 1) main.results[0] = {&program.add(ports[0].step->name + "/after", "IdentityN", ports)};
}

// A fed tensor is an input whatever node makes it, and nothing upstream matters.
void makeInputs(Program& program, const Ends& ends, const ImportOptions& options) {
  std::vector<Step*> fed;
  for (const End& input : ends.inputs) fed.push_back(input.port.step);
  for (const std::string& name : options.inputs)
    if (const std::optional<Port> port = program.find(name); port && port->step->op == "PlaceholderWithDefault")
      fed.push_back(port->step);
  for (Step* step : fed) {
    step->op = "Placeholder";
    step->inputs.clear();
    step->controls.clear();
  }
}

}  // namespace

bool addSignature(ListedModel& model, const std::shared_ptr<Program>& program, const Ends& ends,
                  const ImportOptions& options) {
  makeInputs(*program, ends, options);
  Region main;
  for (const End& output : ends.outputs) main.results.push_back(output.port);
  for (const std::string& name : options.outputs)
    if (const std::optional<Port> port = program->find(name)) main.results.push_back(*port);

  expandFunctions(*program, main);
  const std::vector<Step*> reached = allStepsOf(main);
  collapseFrames(*program, main);
  collapseSwitches(*program, main);
  bindTables(*program, main);
  const std::map<Port, Port> written = threadVariables(main);
  bypassCalls(main);
  studyLists(*program, main);
  for (const Port output : main.results)
    if (!complexTypeOf(sourceOf(output)).empty())
      sourceOf(output).step->problem = "it gives complex numbers, which cannot be an output";

  if (options.inputs.empty()) keepControlInputs(*program, main, reached);

  std::vector<Step*> steps = neededSteps(main, written);
  std::vector<End> inputs = ends.inputs;
  for (Step* step : program->graphSteps())
    if (isPlaceholder(*step) && std::ranges::count(steps, step) > 0 &&
        std::ranges::count(inputs, Port{step}, &End::port) == 0)
      inputs.push_back({step->name, {step}});
  for (const End& input : inputs) settleInputType(input, steps, options);

  Lister lister(program);
  Listing& listing = *model.signatures.emplace_back(lister.listing());
  listing.name = ends.key;
  for (const End& input : inputs) listing.inputs.push_back({input.name, lister.given(input.port)});
  for (size_t i = 0; i < ends.outputs.size(); ++i)
    listing.outputs.push_back({ends.outputs[i].name, lister.idOf(main.results[i])});
  for (const Port output : main.results) lister.idOf(output);
  for (const auto& [variable, last] : written) {
    Step& step = *variable.step;
    if (!step.weights || std::ranges::count(steps, &step) == 0) continue;
    const std::string name = step.attributes["shared_name"].s();
    listing.states.push_back(
        {name.empty() ? step.name : name, lister.given(variable), lister.idOf(last), *step.weights});
  }

  const std::set<const Step*> isReached(reached.begin(), reached.end());
  for (Step* step : program->graphSteps())
    if (ends.listsUnusedNodes && !isReached.contains(step)) steps.push_back(step);
  lister.add(steps);
  model.annotations.simulatesQuantization = true;
  return !written.empty();
}

}  // namespace ferry::tensorflow
