#include "formats/mindspore/read/flow.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "ops/formulas/expr.h"

namespace ferry::mindspore {
namespace {

using Jumps = std::vector<Step::Jump>;

constexpr size_t mostSteps = 10'000;
constexpr int mostNesting = 100;

[[noreturn]] void refuseTangle() {
  unsupported("its subgraphs call each other in a way that is neither a branch nor a loop");
}

Values argumentsOf(const Jumps& jumps, size_t which, const Values& outputs) {
  const size_t first = jumps.size() - 1 + (which == 1 ? jumps[0].argumentCount : 0);
  const auto arguments = std::span(outputs).subspan(first, jumps[which].argumentCount);
  return {arguments.begin(), arguments.end()};
}

Expr conditionOf(Builder& b, const Values& outputs) { return Expr(b, outputs[0]).reshape({}).cast(DType::Bool); }

}  // namespace

class Flow::Walk {
 public:
  Walk(const Flow& flow, const Translation& t, int nesting) : flow_(flow), t_(t), nesting_(nesting) {
    if (nesting > mostNesting) fail(ErrorCode::TooLarge, "branches and loops nest more than ", mostNesting, " deep");
  }

  struct Arrival {
    size_t step;
    Values arguments;
  };

  // From the end of a step to the next one that is certain to run.
  Arrival leave(Builder& b, const Jumps& jumps, const Values& outputs) const {
    if (jumps.size() < 2) return {jumps.empty() ? end : jumps[0].destination, outputs};
    const size_t meeting = flow_.meetingPoint(jumps);
    const auto branch = [&](size_t which) {
      return [&, which](Builder& inner) {
        return nested().run(inner, {jumps[which].destination, argumentsOf(jumps, which, outputs)}, meeting);
      };
    };
    return {meeting, b.conditional(conditionOf(b, outputs), branch(0), branch(1))};
  }

  // Gives the arguments with which `goal` is reached.
  Values run(Builder& b, Arrival at, size_t goal) const {
    for (size_t count = 0; at.step != goal; ++count) {
      if (at.step == end || count > flow_.steps_.size()) refuseTangle();
      at = flow_.loops_[at.step] ? loop(b, at) : leave(b, flow_.steps_[at.step].jumps, translate(b, at));
    }
    return at.arguments;
  }

 private:
  Walk nested() const { return {flow_, t_, nesting_ + 1}; }

  Values translate(Builder& b, const Arrival& at) const {
    return t_.call(b, *flow_.steps_[at.step].listing, at.arguments);
  }

  // The way from the head to the test is translated in the condition, in the body and after the loop. Each keeps only
  // the nodes that it uses.
  Arrival loop(Builder& b, const Arrival& head) const {
    const auto [test, exit] = *flow_.loops_[head.step];
    const Jumps& jumps = flow_.steps_[test].jumps;
    const auto tested = [&](Builder& inner, const Values& variables) {
      Values outputs = translate(inner, {head.step, variables});
      if (test == head.step) return outputs;
      const Arrival next = nested().leave(inner, flow_.steps_[head.step].jumps, outputs);
      return translate(inner, {test, nested().run(inner, next, test)});
    };
    const Values last = b.loop(
        head.arguments,
        [&](Builder& inner, const Values& variables) -> Value* {
          const Expr condition = conditionOf(inner, tested(inner, variables));
          return exit == 0 ? condition.unary(Unary::Not) : condition;
        },
        [&](Builder& inner, const Values& variables) {
          const Values arguments = argumentsOf(jumps, 1 - exit, tested(inner, variables));
          return nested().run(inner, {jumps[1 - exit].destination, arguments}, head.step);
        });
    return {jumps[exit].destination, argumentsOf(jumps, exit, tested(b, last))};
  }

  const Flow& flow_;
  const Translation& t_;
  int nesting_;
};

Flow::Flow(std::vector<Step> steps) : steps_(std::move(steps)), loops_(steps_.size()), sequels_(steps_.size(), end) {
  if (steps_.size() > mostSteps) fail(ErrorCode::TooLarge, "the model has more than ", mostSteps, " subgraphs");
  std::vector<std::vector<size_t>> callers(steps_.size());
  for (size_t step = 0; step < steps_.size(); ++step)
    for (const Step::Jump& jump : steps_[step].jumps) callers[jump.destination].push_back(step);

  std::vector<size_t> finished;
  std::vector<std::vector<size_t>> returning(steps_.size());
  search(finished, returning);
  for (size_t head = 0; head < steps_.size(); ++head) {
    if (returning[head].empty()) continue;
    const auto [test, exit] = *(loops_[head] = loopAt(head, returning[head], callers));
    sequels_[head] = sequels_[test] = steps_[test].jumps[exit].destination;
  }
  for (const size_t step : finished)
    if (sequels_[step] == end) sequels_[step] = meetingPoint(steps_[step].jumps);
}

// Depth first. `finished` has each step after those that it jumps ahead to, and `returning` has for each step those
// that jump back to it.
void Flow::search(std::vector<size_t>& finished, std::vector<std::vector<size_t>>& returning) const {
  enum Mark : uint8_t { Unseen, Open, Done };
  std::vector<Mark> marks(steps_.size());
  std::vector<size_t> jumpsTaken(steps_.size());
  for (size_t entry = 0; entry < steps_.size(); ++entry) {
    for (std::vector<size_t> path{entry}; marks[entry] != Done;) {
      const size_t step = path.back();
      marks[step] = Open;
      if (jumpsTaken[step] == steps_[step].jumps.size()) {
        marks[step] = Done;
        finished.push_back(step);
        path.pop_back();
        continue;
      }
      const size_t destination = steps_[step].jumps[jumpsTaken[step]++].destination;
      if (marks[destination] == Open) returning[destination].push_back(step);
      if (marks[destination] == Unseen) path.push_back(destination);
    }
  }
}

Flow::Loop Flow::loopAt(size_t head, std::vector<size_t> pending,
                        const std::vector<std::vector<size_t>>& callers) const {
  std::set<size_t> members{head};
  while (!pending.empty()) {
    const size_t step = pending.back();
    pending.pop_back();
    if (members.insert(step).second) pending.insert(pending.end(), callers[step].begin(), callers[step].end());
  }
  std::vector<Loop> exits;
  for (const size_t step : members)
    for (size_t which = 0; which < steps_[step].jumps.size(); ++which)
      if (!members.contains(steps_[step].jumps[which].destination)) exits.push_back({step, which});
  if (exits.size() != 1 || steps_[exits[0].test].jumps.size() != 2) refuseTangle();
  return exits[0];
}

size_t Flow::meetingPoint(const Jumps& jumps) const {
  if (jumps.size() < 2) return jumps.empty() ? end : jumps[0].destination;
  // The two ways take turns, so that neither runs far past the meeting point.
  std::set<size_t> passed;
  for (std::pair ways{jumps[0].destination, jumps[1].destination}; ways != std::pair(end, end);
       std::swap(ways.first, ways.second)) {
    if (ways.first == end) continue;
    if (!passed.insert(ways.first).second) return ways.first;
    ways.first = sequels_[ways.first];
  }
  return end;
}

Values Flow::follow(const Translation& t, const Jumps& jumps) const {
  const Walk walk(*this, t, 0);
  return walk.run(t.b, walk.leave(t.b, jumps, t.inputs), end);
}

}  // namespace ferry::mindspore
