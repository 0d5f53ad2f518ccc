// Readers of the operators that run subgraphs.
#include "formats/tflite/read/reading.h"

namespace ferry::tflite {
namespace {

using enum Code;

Values argumentsFrom(const Reading& n, size_t first) {
  Values arguments;
  for (size_t i = first; i < n.inputCount(); ++i) arguments.push_back(n[i]);
  return arguments;
}

Builder::Branch branchOf(const Reading& n, size_t index) {
  return [&n, index](Builder& b) { return n.translation.call(b, *n.op.subgraphs[index], argumentsFrom(n, 1)); };
}

Values readIf(const Reading& n) { return n.b.conditional(n[0].reshape({}), branchOf(n, 0), branchOf(n, 1)); }

// An index that is out of range takes the last branch.
Values casesFrom(Builder& b, const Reading& n, size_t first) {
  if (first + 1 == n.op.subgraphs.size()) return branchOf(n, first)(b);
  const Expr isChosen = Expr(b, n[0]).reshape({}).binary(Binary::Equal, static_cast<double>(first));
  return b.conditional(isChosen, branchOf(n, first), [&](Builder& inner) { return casesFrom(inner, n, first + 1); });
}

Values readCase(const Reading& n) {
  constexpr size_t mostBranches = 64;
  if (n.op.subgraphs.empty() || n.op.subgraphs.size() > mostBranches)
    unsupported("it has ", n.op.subgraphs.size(), " branches");
  return casesFrom(n.b, n, 0);
}

// Values that the body passes on unchanged do not become loop variables, so constants among them stay constants.
Values readWhile(const Reading& n) {
  Listing& body = *n.op.subgraphs[1];
  Values initial = argumentsFrom(n, 0);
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
    const Values results = n.translation.call(b, *n.op.subgraphs[0], withInvariants(variables));
    if (results.size() != 1) invalid("its condition gives ", results.size(), " values");
    return Expr(b, results[0]).reshape({});
  };
  if (variablesAmong(initial).empty()) return initial;
  return withInvariants(n.b.loop(variablesAmong(initial), condition, [&](Builder& b, const Values& variables) {
    return variablesAmong(n.translation.call(b, body, withInvariants(variables)));
  }));
}

Values readComposite(const Reading& n) {
  if (n.op.subgraphs.empty()) invalid("it has no decomposition");
  return n.translation.call(n.b, *n.op.subgraphs[0], argumentsFrom(n, 0));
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
      {IF, 1, anyNumber, readIf, Options::IfOptions},
      {WHILE, 1, anyNumber, readWhile, Options::WhileOptions},
      {STABLEHLO_CASE, 1, anyNumber, readCase},
      {STABLEHLO_COMPOSITE, 0, anyNumber, readComposite},
  };
}

}  // namespace ferry::tflite
