// Branches and loops. They keep their blocks until the whole program is flattened.
#include <algorithm>
#include <span>

#include "formats/mindspore/write/spelling.h"
#include "ir/core_ops.h"
#include "rewrite/analysis/loops.h"

namespace ferry::mindspore {
namespace {

TensorIndices emitIf(Emitter& e, const Node& node) {
  const TensorIndices operands = e.tensors(node.inputs());
  Operation branches{fb::Kind::Switch, {operands[0]}, e.newTensors(typesOf(node.outputs()))};
  for (const auto& branch : node.subgraphs)
    branches.blocks.push_back(e.emitNested(*branch, {operands.begin() + 1, operands.end()}, typesOf(node.outputs())));
  return e.addControl(std::move(branches));
}

// Many kernels fail on an empty operand, so a list starts with spare rows.
Verdict judgeWhile(const Node& node) {
  for (const Value* first : std::span(node.inputs()).first(node.outputs().size()))
    if (first->rank() > 1 && elementCount(part(first->shape(), 1, first->rank())) == 0)
      return refusal(Limit::Attribute, "on a list whose elements get their shape within the loop");
  return shortVariables(node).empty() ? Verdict() : refusal(Limit::EmptyTensor, "on a list that starts empty");
}

TensorIndices emitWhile(Emitter& e, const Node& node) {
  TensorIndices operands = e.tensors(node.inputs());
  const TensorIndices variables = e.newTensors(typesOf(node.outputs()));
  Operation loop{fb::Kind::Call, {}, variables};
  for (size_t i = 0; i < variables.size(); ++i)
    loop.inputs.push_back(e.handedOver(node.input(i), node.output(i)->type()));
  std::ranges::copy(variables, operands.begin());
  for (const auto& subgraph : node.subgraphs)
    loop.blocks.push_back(e.emitNested(*subgraph, operands, typesOf(subgraph->outputs())));
  return e.addControl(std::move(loop));
}

}  // namespace

std::vector<Spelling> controlSpellings() {
  return {{&kindOf<If>, unchecked, highestRank, nullptr, emitIf},
          {&kindOf<While>, unchecked, highestRank, judgeWhile, emitWhile}};
}

}  // namespace ferry::mindspore
