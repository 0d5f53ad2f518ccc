// Builder's subgraphs: capturing what they use from outside, and settling the types that cross their borders.
#include <algorithm>

#include "base/error.h"
#include "ir/builder.h"
#include "ir/core_ops.h"

namespace ferry {
namespace {

Shape symbolsOf(const Values& values) {
  Shape symbols;
  for (const Value* value : values)
    if (value->type().isRanked())
      for (const Dim& dim : value->shape()) dim.collectSymbols(symbols);
  return symbols;
}

// A type that holds both, with a new symbol for each size that `isSettled` rejects.
Type join(const Type& a, const Type& b, const std::function<bool(const Dim&, const Dim&)>& isSettled) {
  if (a.element != b.element) invalid("a value is ", a.element, " on one path and ", b.element, " on another");
  if (!a.isRanked() || !b.isRanked() || a.rank() != b.rank()) return Type::unranked(a.element);
  Shape shape = a.shape();
  for (size_t axis = 0; axis < shape.size(); ++axis)
    if (!isSettled(shape[axis], b.shape()[axis])) shape[axis] = Dim::symbol();
  return a.withShape(std::move(shape));
}

void checkCondition(const Value* condition) {
  if (condition->type() != Type(DType::Bool, {})) invalid("its condition is ", condition->type(), ", not one bool");
}

}  // namespace

// The subgraphs of one node while they are built. They share one list of captures.
class Builder::Scope {
 public:
  // Symbols that are older than `birth` are from outside.
  Scope(Builder& outer, Types variables, Dim birth)
      : outer_(outer), variables_(std::move(variables)), birth_(std::move(birth)) {}

  const Graph& build(const Body& body) {
    Graph& graph = *graphs_.emplace_back(std::make_unique<Graph>());
    for (const Type& type : variables_) graph.addInput(type);
    Builder inner(graph);
    inner.origin = outer_.origin;
    inner.capture_ = [&](Value* value) { return inputFor(graph, outer_.local(value)); };
    graph.setOutputs(inner.local(body(inner, Values(graph.inputs()))));
    return graph;
  }

  bool isFromOutside(const Dim& dim) const {
    Shape symbols;
    dim.collectSymbols(symbols);
    return std::ranges::all_of(symbols, [&](const Dim& symbol) { return Dim::order(symbol, birth_) < 0; });
  }

  Values finish(const Op& op, Values operands, Types results) {
    for (const auto& graph : graphs_)
      if (!captures_.empty()) inputFor(*graph, captures_.back());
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

  // Outer symbols that no input's shape reveals travel in one more capture.
  void passSizes() {
    Shape symbols = symbolsOf(graphs_[0]->inputs());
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
};

Values Builder::conditional(Value* condition, const Branch& ifTrue, const Branch& ifFalse) {
  checkCondition(condition);
  if (const Constant* known = condition->constant()) return known->ints()[0] != 0 ? ifTrue(*this) : ifFalse(*this);

  Scope scope(*this, {}, Dim::symbol());
  const Values& first = scope.build([&](Builder& inner, const Values&) { return ifTrue(inner); }).outputs();
  const Values& second = scope.build([&](Builder& inner, const Values&) { return ifFalse(inner); }).outputs();
  if (first.size() != second.size()) invalid("its branches give ", first.size(), " and ", second.size(), " values");
  if (first.empty()) return {};
  Types results;
  for (size_t i = 0; i < first.size(); ++i)
    results.push_back(join(first[i]->type(), second[i]->type(),
                           [&](const Dim& a, const Dim& b) { return a == b && scope.isFromOutside(a); }));
  return scope.finish(If(), {local(condition)}, std::move(results));
}

Values Builder::loop(const Values& initial, const Condition& condition, const Body& body) {
  if (initial.empty()) return {};
  const Dim birth = Dim::symbol();
  Types variables = typesOf(initial);
  // Each round turns at least one size into a symbol for good, so this ends.
  for (;;) {
    Scope scope(*this, variables, birth);
    const Graph& test = scope.build([&](Builder& inner, const Values& now) { return Values{condition(inner, now)}; });
    checkCondition(test.outputs()[0]);
    const Values& next = scope.build(body).outputs();
    if (next.size() != variables.size())
      invalid("its body gives ", next.size(), " values for ", variables.size(), " variables");

    Types widened;
    for (size_t i = 0; i < next.size(); ++i)
      widened.push_back(join(variables[i], next[i]->type(),
                             [&](const Dim& a, const Dim& b) { return a == b || !scope.isFromOutside(a); }));
    if (widened != variables) {
      variables = std::move(widened);
      continue;
    }
    for (Type& type : variables)
      type = join(type, type, [&](const Dim& a, const Dim&) { return scope.isFromOutside(a); });
    return scope.finish(While(), local(initial), std::move(variables));
  }
}

}  // namespace ferry
