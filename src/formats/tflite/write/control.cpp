// Spellings of branches, loops and the ops that pass through.
#include "formats/tflite/write/spelling.h"
#include "ir/core_ops.h"

namespace ferry::tflite {
namespace {

Block subgraph(Speller& out, Graph& graph) { return out.block(graph, out.variables(typesOf(graph.inputs()))); }

Spelled branches(Speller& out, const Node& node) {
  Call& call = out.addWhole("IF", out.inputs());
  for (const auto& branch : node.subgraphs) call.blocks.push_back(subgraph(out, *branch));
  return call.outputs;
}

// The operator has no captures, so they go round the loop as variables.
Spelled loop(Speller& out, const Node& node) {
  const auto variableCount = std::ssize(node.outputs());
  const Values captures(node.inputs().begin() + variableCount, node.inputs().end());
  Call& call = out.add(typesOf(joined(node.outputs(), captures)), "WHILE", out.inputs());
  for (const auto& part : node.subgraphs) call.blocks.push_back(subgraph(out, *part));
  Block& body = call.blocks[1];
  body.outputs.insert(body.outputs.end(), body.inputs.begin() + variableCount, body.inputs.end());
  return Terms(call.outputs.begin(), call.outputs.begin() + variableCount);
}

Spelled kept(Speller& out, const Node& node) {
  if (!originalOf(&node)) return Refusal{Limit::Op, "we know this op only well enough to keep it in its own format"};
  Call& call = out.addWhole(node.op().label(), out.inputs());
  call.isKept = true;
  return call.outputs;
}

}  // namespace

std::vector<Spelling> controlSpellings() {
  return {{&kindOf<If>, branches}, {&kindOf<While>, loop}, {&kindOf<Opaque>, kept}};
}

}  // namespace ferry::tflite
