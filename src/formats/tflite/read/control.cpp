// Readers of the operators that run subgraphs.
#include "formats/tflite/read/reading.h"

namespace ferry::tflite {
namespace {

using enum Code;

Values argumentsFrom(const Reading& op, size_t first) {
  Values arguments;
  for (size_t i = first; i < op.inputs().size(); ++i) arguments.push_back(op[i]);
  return arguments;
}

Builder::Branch branchOf(const Reading& op, size_t index) {
  return [&op, index](Builder& b) { return op.translation.call(b, *op.subgraphs[index], argumentsFrom(op, 1)); };
}

Values readIf(const Reading& op) { return op.b.conditional(op[0].reshape({}), branchOf(op, 0), branchOf(op, 1)); }

// An index that is out of range takes the last branch.
Values casesFrom(Builder& b, const Reading& op, size_t first) {
  if (first + 1 == op.subgraphs.size()) return branchOf(op, first)(b);
  const Expr isChosen = Expr(b, op[0]).reshape({}).binary(Binary::Equal, static_cast<double>(first));
  return b.conditional(isChosen, branchOf(op, first), [&](Builder& inner) { return casesFrom(inner, op, first + 1); });
}

Values readCase(const Reading& op) {
  constexpr size_t mostBranches = 64;
  if (op.subgraphs.empty() || op.subgraphs.size() > mostBranches)
    unsupported("it has ", op.subgraphs.size(), " branches");
  return casesFrom(op.b, op, 0);
}

// What the body passes on unchanged is no variable, so a constant among it stays one.
Values readWhile(const Reading& op) {
  Listing& body = *op.subgraphs[1];
  Values initial = argumentsFrom(op, 0);
  if (body.inputs.size() != initial.size() || body.outputs.size() != initial.size())
    invalid("its body does not take and give its ", initial.size(), " values");
  const auto varies = [&](size_t i) { return body.inputs[i].tensor != body.outputs[i].tensor; };
  const auto variablesAmong = [&](const Values& all) {
    Values variables;
    for (size_t i = 0; i < all.size(); ++i)
      if (varies(i)) variables.push_back(all[i]);
    return variables;
  };
  const auto withInvariants = [&](const Values& variables) {
    Values all = initial;
    for (size_t i = 0, next = 0; i < all.size(); ++i)
      if (varies(i)) all[i] = variables[next++];
    return all;
  };
  const auto condition = [&](Builder& b, const Values& variables) -> Value* {
    const Values results = op.translation.call(b, *op.subgraphs[0], withInvariants(variables));
    if (results.size() != 1) invalid("its condition gives ", results.size(), " values");
    return Expr(b, results[0]).reshape({});
  };
  if (variablesAmong(initial).empty()) return initial;
  return withInvariants(op.b.loop(variablesAmong(initial), condition, [&](Builder& b, const Values& variables) {
    return variablesAmong(op.translation.call(b, body, withInvariants(variables)));
  }));
}

Values readComposite(const Reading& op) {
  if (op.subgraphs.empty()) invalid("it has no decomposition");
  return op.translation.call(op.b, *op.subgraphs[0], argumentsFrom(op, 0));
}

}  // namespace

Ints subgraphsOf(const Operator& op) {
  const auto& branches = op.options<schema::IfOptions>();
  const auto& loop = op.options<schema::WhileOptions>();
  const auto* composite = op.table->builtin_options_2_as_StableHLOCompositeOptions();
  const auto* cases = op.table->builtin_options_2_as_StablehloCaseOptions();
  if (op.code == IF) return {branches.then_subgraph_index(), branches.else_subgraph_index()};
  if (op.code == WHILE) return {loop.cond_subgraph_index(), loop.body_subgraph_index()};
  if (op.code == STABLEHLO_COMPOSITE && composite) return {composite->decomposition_subgraph_index()};
  return op.code == STABLEHLO_CASE && cases ? intsOf(cases->branch_subgraph_indices()) : Ints();
}

OperatorReaders controlReaders() {
  return {
      {IF, 1, anyNumber, readIf},
      {WHILE, 1, anyNumber, readWhile},
      {STABLEHLO_CASE, 1, anyNumber, readCase},
      {STABLEHLO_COMPOSITE, 0, anyNumber, readComposite},
  };
}

}  // namespace ferry::tflite
