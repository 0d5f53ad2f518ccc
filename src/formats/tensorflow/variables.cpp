// A handle or a reference stands for its variable's value. So reading is handing on, and all that is left to do is to
// rewire each use to the latest write, in the order that the control edges give.
#include <algorithm>
#include <map>

#include "formats/tensorflow/ops/table.h"
#include "formats/tensorflow/structure.h"

namespace ferry::tensorflow {
namespace {

bool isVariable(const Step& step) {
  return step.is("VarHandleOp Variable VariableV2 TemporaryVariable _ParallelConcatStart");
}

// An op that we do not know might write too. It is then refused rather than dropped.
bool writes(const Step& step) {
  const OpRow* row = findOp(step.op);
  return row ? row->writesVariable : !step.is("Assert Print PrintV2 VarIsInitializedOp DisableCopyOnRead");
}

// A plain Identity or Switch reads a reference, but passes a handle along.
bool keepsVariable(const Step& step, const Step& variable) {
  return step.op.starts_with("Ref") || step.op == "IdentityN" || !variable.is("Variable VariableV2 TemporaryVariable");
}

class Threader {
 public:
  using Versions = std::map<Port, Port>;  // from a variable to its latest value

  // `variables` says which of the region's parameters stand for one.
  Threader(Region& region, std::map<Port, Port> variables) : variables_(std::move(variables)) {
    for (Step* step : stepsOf(region)) visit(*step);
    for (Port& result : region.results) result = latest(result);
  }

  const Versions& written() const { return written_; }

 private:
  Port latest(Port port) const {
    const auto variable = variables_.find(port);
    if (variable == variables_.end() || !written_.contains(variable->second)) return port;
    return written_.at(variable->second);
  }

  void record(Port variable, Port value) {
    variables_[value] = variable;
    written_[variable] = value;
  }

  void visit(Step& step) {
    if (isVariable(step)) variables_[{&step}] = {&step};
    for (Port& input : step.inputs) input = latest(input);
    if (step.isLoop()) return visitLoop(step);
    if (!step.regions.empty()) return visitChoice(step);

    const int results = static_cast<int>(std::max<int64_t>(std::ssize(step.inputs), 1));
    for (int index = 0; index < results; ++index) {
      const std::optional<Port> source = handedOn({&step, index});
      const auto variable = source ? variables_.find(*source) : variables_.end();
      if (variable != variables_.end() && keepsVariable(step, *variable->second.step))
        variables_[{&step, index}] = variable->second;
    }
    for (size_t i = 0; i < step.inputs.size() && (i == 0 || !findOp(step.op)); ++i)
      if (variables_.contains(step.inputs[i]) && writes(step)) record(variables_.at(step.inputs[i]), {&step});
  }

  Threader within(const Step& step, Region& region) const {
    const size_t first = step.inputs.size() - region.parameters.size();
    std::map<Port, Port> variables;
    for (size_t i = 0; i < region.parameters.size(); ++i)
      if (const auto found = variables_.find(step.inputs[first + i]); found != variables_.end())
        variables[region.parameters[i]] = found->second;
    return {region, std::move(variables)};
  }

  void visitLoop(Step& loop) {
    const Threader condition = within(loop, loop.regions[0]);
    const Threader body = within(loop, loop.regions[1]);
    for (size_t i = 0; i < loop.inputs.size(); ++i) {
      const auto found = variables_.find(loop.inputs[i]);
      if (found == variables_.end()) continue;
      const Port variable = found->second;
      const Port result{&loop, static_cast<int>(i)};
      const auto next = body.variables_.find(loop.regions[1].results[i]);
      if (condition.written_.contains(variable)) loop.problem = "its condition writes to a variable";
      if (next == body.variables_.end() || next->second != variable) {
        if (body.written_.contains(variable)) loop.problem = "it writes to a variable that it does not carry";
      } else if (body.written_.contains(variable)) {
        record(variable, result);
      } else {
        variables_[result] = variable;
      }
    }
  }

  // Each variable that a branch writes becomes one more result.
  void visitChoice(Step& choice) {
    std::vector<Threader> branches;
    for (Region& region : choice.regions) branches.push_back(within(choice, region));
    std::map<Port, size_t> arguments;
    for (size_t i = 1; i < choice.inputs.size(); ++i)
      if (variables_.contains(choice.inputs[i])) arguments.emplace(variables_.at(choice.inputs[i]), i - 1);
    for (const auto& [variable, position] : arguments) {
      if (std::ranges::none_of(branches, [&](const Threader& branch) { return branch.written_.contains(variable); }))
        continue;
      record(variable, {&choice, static_cast<int>(choice.regions[0].results.size())});
      for (size_t i = 0; i < branches.size(); ++i)
        choice.regions[i].results.push_back(branches[i].latest(choice.regions[i].parameters[position]));
    }
    for (const Threader& branch : branches) refuseHiddenWrites(choice, branch, arguments);
  }

  static void refuseHiddenWrites(Step& step, const Threader& inner, const std::map<Port, size_t>& passed) {
    for (const auto& [variable, value] : inner.written_)
      if (variable.step->is("VarHandleOp Variable VariableV2") && !passed.contains(variable))
        step.problem = "it writes to a variable that is not among its inputs";
  }

  std::map<Port, Port> variables_;  // from a handle or a reference to its variable
  Versions written_;
};

}  // namespace

std::map<Port, Port> threadVariables(Region& main) {
  std::map<Port, Port> states = Threader(main, {}).written();
  std::erase_if(states,
                [](const auto& entry) { return entry.first.step->is("TemporaryVariable _ParallelConcatStart"); });
  return states;
}

Port sourceOf(Port port) {
  while (const std::optional<Port> source = handedOn(port)) port = *source;
  return port;
}

Step* variableBehind(Port port) {
  Step* step = withoutIdentities(port).step;
  return isVariable(*step) ? step : nullptr;
}

}  // namespace ferry::tensorflow
