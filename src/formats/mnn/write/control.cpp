// Branches and loops. A subgraph captures nothing, so each of a call's blocks takes all of its operands but a
// condition.
#include "formats/mnn/write/spelling.h"
#include "ir/core_ops.h"

namespace ferry::mnn {
namespace {

Spelled withBlocks(Speller& out, const Node& node) {
  Call& call = out.addWhole(node.op().label(), out.inputs());
  for (const auto& graph : node.subgraphs)
    call.blocks.push_back(out.block(*graph, out.variables(typesOf(graph->inputs()))));
  return call.outputs;
}

}  // namespace

std::vector<Spelling> controlSpellings() { return {{&kindOf<If>, withBlocks}, {&kindOf<While>, withBlocks}}; }

}  // namespace ferry::mnn
