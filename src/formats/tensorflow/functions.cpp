#include <set>

#include "base/error.h"
#include "formats/tensorflow/messages.h"
#include "formats/tensorflow/structure.h"

namespace ferry::tensorflow {
namespace {

constexpr int deepestCall = 64;

Region instantiate(Program& program, const Step& caller, const std::string& function, std::string_view part,
                   size_t arguments) {
  if (caller.callDepth >= deepestCall)
    unsupported("the function ", function, " calls itself, or calls nest more than ", deepestCall, " deep");
  Region region = program.instantiate(function, text(caller.name, "/", part), caller.callDepth + 1);
  if (region.parameters.size() != arguments)
    invalid("the node ", caller.name, " passes ", arguments, " values to a function of ", region.parameters.size());
  return region;
}

// The call stays, as the step that hands on the function's results once its effects are done.
void inlineCall(Program& program, Step& call, const std::string& function) {
  const Region body = instantiate(program, call, function, "", call.inputs.size());
  for (size_t i = 0; i < body.parameters.size(); ++i) {
    Step& parameter = *body.parameters[i].step;
    parameter.op = "Identity";
    parameter.inputs = {call.inputs[i]};
    parameter.controls = call.controls;
  }
  for (const Port parameter : body.parameters) call.controls.push_back(parameter.step);
  call.controls.insert(call.controls.end(), body.effects.begin(), body.effects.end());
  call.op = "IdentityN";
  call.isInlined = true;
  call.inputs = body.results;
}

void expand(Program& program, Step& step) {
  if (!step.regions.empty()) return;
  const auto named = [&](std::string_view attribute) { return step.attributes[attribute].func().name(); };
  const auto addRegion = [&](const std::string& function, std::string_view part, size_t selectors) {
    step.input(0);
    step.regions.push_back(instantiate(program, step, function, part, step.inputs.size() - selectors));
  };
  if (step.is("PartitionedCall StatefulPartitionedCall")) {
    inlineCall(program, step, named("f"));
  } else if (program.hasFunction(step.op)) {
    inlineCall(program, step, std::string(step.op));
  } else if (step.is("If StatelessIf")) {
    addRegion(named("else_branch"), "else/", 1);
    addRegion(named("then_branch"), "then/", 1);
  } else if (step.is("Case StatelessCase")) {
    for (const auto& branch : step.attributes["branches"].list().func())
      addRegion(branch.name(), text("branch", step.regions.size(), "/"), 1);
  } else if (step.is("While StatelessWhile")) {
    addRegion(named("cond"), "cond/", 0);
    addRegion(named("body"), "body/", 0);
    if (step.regions[0].results.size() != 1 || step.regions[1].results.size() != step.inputs.size())
      invalid("the functions of the loop ", step.name, " give the wrong number of values");
  }
  if (!step.isLoop())
    for (const Region& branch : step.regions)
      if (branch.results.size() != step.regions[0].results.size())
        invalid("the branches of ", step.name, " give different numbers of values");
}

}  // namespace

void bypassCalls(Region& region) {
  const std::set<Port> border(region.parameters.begin(), region.parameters.end());
  const auto bypass = [&](Ports& ports) {
    for (Port& port : ports)
      while (port.step->isInlined && !border.contains(port) && handedOn(port)) port = *handedOn(port);
  };
  for (Step* step : stepsOf(region)) {
    bypass(step->inputs);
    for (Region& inner : step->regions) bypassCalls(inner);
  }
  bypass(region.results);
}

void expandFunctions(Program& program, const Region& main) {
  allStepsOf(main, [&](Step& step) { expand(program, step); });
}

}  // namespace ferry::tensorflow
