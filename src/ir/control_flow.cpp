// Builder's subgraphs: capturing what they use from outside, and settling the types that cross their borders.
#include <algorithm>
#include <deque>
#include <functional>

#include "base/error.h"
#include "ir/builder.h"
#include "ir/core_ops.h"
#include "ir/loop_memory.h"
#include "ir/symbols.h"
#include "ir/unwritten_list.h"

namespace ferry {
namespace {

// A type that holds both, with a new symbol for each size that `isSettled` rejects.
Type join(const Type& a, const Type& b, const std::function<bool(const Dim&, const Dim&)>& isSettled) {
  if (a.element != b.element) invalid("a value is ", a.element, " on one path and ", b.element, " on another");
  if (!a.isRanked() || !b.isRanked() || a.rank() != b.rank()) return Type::unranked(a.element);
  Shape shape = a.shape();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Dim& other = b.shape()[axis];
    const bool sharesName = shape[axis] != other && shape[axis].name() == other.name();
    if (!isSettled(shape[axis], other)) shape[axis] = Dim::symbol(sharesName ? other.name() : "");
  }
  return a.withShape(std::move(shape));
}

void checkCondition(const Value* condition) {
  if (condition->type() != Type(DType::Bool, {})) invalid("its condition is ", condition->type(), ", not one bool");
}

// Whether two values, perhaps of different graphs, are known to be equal.
bool areSame(const Value* a, const Value* b) {
  if (a == b) return true;
  if (a->type() != b->type()) return false;
  if (isUnwritten(a) && isUnwritten(b)) return a->producer()->op() == b->producer()->op();
  const std::optional<Shape> sizes = knownSizes(a);
  return sizes && sizes == knownSizes(b);
}

bool keepsRank(const Value* before, const Value* after) {
  return !before->type().isRanked() || !after->type().isRanked() || before->rank() == after->rank();
}

bool isTrue(const Value* condition) { return condition->constant() && condition->constant()->ints()[0] != 0; }

Values checked(Values values) {
  if (std::ranges::count(values, nullptr) > 0) invalid("a value that it needs is left out");
  return values;
}

// Some of a node's results are known without it. The others are carried: they cross the borders of its subgraphs.
struct Carried {
  Values among(const Values& all) const {
    Values chosen;
    for (const size_t slot : slots) chosen.push_back(all[slot]);
    return chosen;
  }

  Values placed(Values all, const Values& carried) const {
    for (size_t i = 0; i < slots.size(); ++i) all[slots[i]] = carried[i];
    return all;
  }

  std::vector<size_t> slots;
};

// What a round assumes of a loop's variables.
struct Assumed {
  explicit Assumed(const Values& initial) : start(initial), types(typesOf(initial)), isFixed(initial.size()) {}

  void adopt(const SettledLoop& settled, Builder& outer) {
    for (size_t i = 0; i < start.size(); ++i) {
      const auto& [wasFixed, changingAxes, item] = settled[i];
      if (item && isUnwritten(start[i])) {
        const UnwrittenList& list = *start[i]->producedBy<UnwrittenList>();
        start[i] = list.zeros(outer, joined({list.length}, item->shape()), item->element);
        types[i] = start[i]->type();
      }
      isFixed[i] = wasFixed;
      if (!types[i].isRanked()) continue;
      Shape shape = types[i].shape();
      for (const int64_t axis : changingAxes) shape.at(axis) = Dim::symbol();
      types[i] = types[i].withShape(std::move(shape));
    }
  }

  SettledLoop settled(const Values& initial) const {
    SettledLoop all(start.size());
    for (size_t i = 0; i < start.size(); ++i) {
      all[i].isFixed = isFixed[i];
      if (!types[i].isRanked()) continue;
      if (isUnwritten(initial[i])) {
        const Type item = start[i]->type().withShape(part(start[i]->shape(), 1, start[i]->rank()));
        if (!item.isStatic()) continue;
        all[i].item = item;
      }
      for (int64_t axis = 0; axis < types[i].rank(); ++axis)
        if (types[i].shape()[axis] != start[i]->dim(axis)) all[i].changingAxes.push_back(axis);
    }
    return all;
  }

  // Whether a pass leaves the variables that count as fixed as they were. `inPass` gives a value as the body sees it.
  bool keepsFixed(const Values& next, const std::function<Value*(Value*)>& inPass) const {
    for (size_t i = 0; i < start.size(); ++i) {
      if (!isFixed[i] || areSame(next[i], start[i])) continue;
      const Constant* before = start[i]->constant();
      const Constant* after = next[i]->constant();
      if (before && after ? before->type() != after->type() || before->identity() != after->identity()
                          : inPass(next[i]) != inPass(start[i]))
        return false;
    }
    return true;
  }

  Values start;
  Types types;
  std::vector<bool> isFixed;
};

}  // namespace

// The subgraphs of one node while they are built. They share one list of captures.
class Builder::Scope {
 public:
  // Symbols that are older than `birth` are from outside.
  Scope(Builder& outer, Types variables, Dim birth)
      : outer_(outer), variables_(std::move(variables)), birth_(std::move(birth)) {}

  // Starts another subgraph, whose first inputs are the variables.
  Builder& open() {
    Graph& graph = *graphs_.emplace_back(std::make_unique<Graph>());
    graph.isNested = true;
    for (const Type& type : variables_) graph.addInput(type);
    Builder& inner = builders_.emplace_back(graph);
    inner.origin = outer_.origin;
    inner.capture_ = [&](Value* value) { return inputFor(graph, outer_.local(value)); };
    return inner;
  }

  static void close(Builder& inner, const Values& outputs) {
    inner.graph().setOutputs(inner.local(outputs));
    for (Node* node : inner.graph().nodes()) inner.graph().eraseIfDead(node);
  }

  // Zeros in place of an unwritten list, with the element shape of `written` as far as it is known outside.
  Value* zerosLike(Builder& b, const Value* unwritten, const Value* written) const {
    if (isUnwritten(written)) UnwrittenList::refuse();
    const UnwrittenList& list = *unwritten->producedBy<UnwrittenList>();
    Shape shape{list.length};
    for (const Dim& dim : part(written->shape(), 1, written->rank())) shape.push_back(isFromOutside(dim) ? dim : 0);
    return list.zeros(b, shape, written->element());
  }

  bool isFromOutside(const Dim& dim) const {
    Shape symbols;
    dim.collectSymbols(symbols);
    return std::ranges::all_of(symbols, [&](const Dim& symbol) { return Dim::order(symbol, birth_) < 0; });
  }

  Values finish(const Op& op, Values operands, Types results) {
    for (const auto& graph : graphs_)
      if (!captures_.empty()) inputFor(*graph, captures_.back());
    dropUnusedCaptures();
    passSizes();
    operands.insert(operands.end(), captures_.begin(), captures_.end());
    Values outputs = outer_.emit(op, operands, std::move(results));
    outputs[0]->producer()->subgraphs = std::move(graphs_);
    return outputs;
  }

 private:
  Value* inputFor(Graph& graph, Value* outer) {
    const auto index = static_cast<size_t>(std::ranges::find(captures_, outer) - captures_.begin());
    if (index == captures_.size()) captures_.push_back(outer);
    while (graph.inputs().size() <= variables_.size() + index) {
      const Value* next = captures_[graph.inputs().size() - variables_.size()];
      graph.addInput(next->type(), next->name);
    }
    return graph.inputs()[variables_.size() + index];
  }

  void dropUnusedCaptures() {
    for (size_t index = captures_.size(); index-- > 0;) {
      const size_t slot = variables_.size() + index;
      if (std::ranges::any_of(graphs_, [&](const auto& graph) { return !graph->inputs()[slot]->uses().empty(); }))
        continue;
      for (const auto& graph : graphs_) graph->removeInput(slot);
      captures_.erase(captures_.begin() + static_cast<ptrdiff_t>(index));
    }
  }

  // Outer symbols that no input's shape reveals travel in one more capture.
  void passSizes() {
    Shape symbols = symbolsOf(typesOf(graphs_[0]->inputs()));
    for (const auto& graph : graphs_)
      for (const Node* node : graph->nodes())
        for (const Dim& symbol : node->op().symbols()) symbol.collectSymbols(symbols);
    const Graph& any = *graphs_[0];
    std::erase_if(symbols, [&](const Dim& symbol) {
      const std::optional<Anchor> anchor = findAnchor(any, any.first(), symbol);
      return !isFromOutside(symbol) || (anchor && anchor->value->isInput());
    });
    if (symbols.empty()) return;
    Value* sizes = outer_.sizes(symbols, DType::Int32);
    for (const auto& graph : graphs_) {
      Builder inner(*graph, graph->first());
      inner.emit(ReadSizes{symbols}, {inputFor(*graph, sizes)}, {sizes->type()});
    }
  }

  Builder& outer_;
  Types variables_;
  Dim birth_;
  Values captures_;
  std::vector<std::unique_ptr<Graph>> graphs_;
  std::deque<Builder> builders_;
};

Values Builder::conditional(Value* condition, const Branch& ifTrue, const Branch& ifFalse) {
  checkCondition(condition);
  if (condition->constant()) return isTrue(condition) ? ifTrue(*this) : ifFalse(*this);

  Scope scope(*this, {}, Dim::symbol());
  Builder& yes = scope.open();
  Values first = checked(ifTrue(yes));
  Builder& no = scope.open();
  Values second = checked(ifFalse(no));
  if (first.size() != second.size()) invalid("its branches give ", first.size(), " and ", second.size(), " values");

  Carried carried;
  Types types;
  for (size_t i = 0; i < first.size(); ++i) {
    if (first[i] == second[i]) continue;
    if (isUnwritten(first[i])) first[i] = scope.zerosLike(yes, first[i], second[i]);
    if (isUnwritten(second[i])) second[i] = scope.zerosLike(no, second[i], first[i]);
    carried.slots.push_back(i);
    types.push_back(join(first[i]->type(), second[i]->type(),
                         [&](const Dim& a, const Dim& b) { return a == b && scope.isFromOutside(a); }));
  }
  if (types.empty()) return first;
  Scope::close(yes, carried.among(first));
  Scope::close(no, carried.among(second));
  return carried.placed(first, scope.finish(If(), {local(condition)}, std::move(types)));
}

// The body is built until a round learns nothing new. A round may find that a list is written, which gives it a shape;
// that a size changes, which makes it a symbol; or that a variable never changes, which makes it a capture for good.
Values Builder::loop(const Values& initial, const Condition& condition, const Body& body) {
  Dim birth = Dim::symbol();
  bool isPeeled = false;
  Assumed state(checked(initial));
  auto& [start, types, isFixed] = state;
  const LoopMemory memory(origin, initial);
  bool isGuess = memory.recall() != nullptr;
  if (isGuess) state.adopt(*memory.recall(), *this);
  for (;;) {
    Carried carried;
    Types variables;
    for (size_t i = 0; i < start.size(); ++i) {
      if (isFixed[i] || isUnwritten(start[i])) continue;
      carried.slots.push_back(i);
      variables.push_back(types[i]);
    }
    Scope scope(*this, variables, birth);
    Builder& test = scope.open();
    Value* proceeds = condition(test, carried.placed(start, test.graph().inputs()));
    checkCondition(proceeds);
    Builder& pass = scope.open();
    const Values now = carried.placed(start, pass.graph().inputs());
    const Values next = checked(body(pass, now));
    if (next.size() != now.size()) invalid("its body gives ", next.size(), " values for ", now.size(), " variables");

    const auto inPass = [&](Value* value) { return pass.local(value); };
    if (isGuess && !(state.keepsFixed(next, inPass) && std::ranges::equal(now, next, keepsRank))) {
      isGuess = false;
      state = Assumed(initial);
      continue;
    }

    // Exporters start some variables as dummies. If the first pass is sure to run, it can run ahead of the loop.
    if (!isPeeled && !std::ranges::equal(now, next, keepsRank) && isTrue(condition(*this, start))) {
      isPeeled = true;
      start = checked(body(*this, start));
      types = typesOf(start);
      birth = Dim::symbol();
      continue;
    }

    const Types assumed = types;
    for (size_t i = 0; i < next.size(); ++i) {
      if (isFixed[i] || (isUnwritten(start[i]) && areSame(next[i], start[i]))) continue;
      if (isUnwritten(start[i])) {
        start[i] = scope.zerosLike(*this, start[i], next[i]);
        types[i] = start[i]->type();
      } else {
        types[i] = join(types[i], next[i]->type(),
                        [&](const Dim& a, const Dim& b) { return a == b || !scope.isFromOutside(a); });
      }
    }
    if (types != assumed) continue;

    // Only now does the round speak for every pass. What it shows to be constant may narrow the types again.
    const std::vector<bool> wasFixed = isFixed;
    for (const size_t i : carried.slots) isFixed[i] = next[i] == now[i] || areSame(next[i], start[i]);
    if (isFixed != wasFixed) {
      types = typesOf(start);
      continue;
    }
    if (!isPeeled) memory.keep(state.settled(initial));
    if (variables.empty()) return start;

    Scope::close(test, {proceeds});
    Scope::close(pass, carried.among(next));
    for (Type& type : variables)
      type = join(type, type, [&](const Dim& a, const Dim&) { return scope.isFromOutside(a); });
    return carried.placed(start, scope.finish(While(), local(carried.among(start)), std::move(variables)));
  }
}

}  // namespace ferry
