// Spellings of branches, loops and the ops that pass through.
#include <array>

#include "base/error.h"
#include "formats/tflite/write/spelling.h"
#include "ir/core_ops.h"
#include "rewrite/analysis/loops.h"

namespace ferry::tflite {
namespace {

using enum Code;

// The last `passedOn` inputs are outputs too.
int32_t writeSubgraph(SubgraphWriter& outer, const Node& node, size_t index, std::string_view role,
                      size_t passedOn = 0) {
  Graph& graph = *node.subgraphs[index];
  SubgraphWriter out(outer.file, graph);
  out.separateOutputs();
  for (const Value* input : graph.inputs()) out.tensorOf(input);
  out.emitNodes();

  OperandList outputs;
  for (const Value* output : graph.outputs()) outputs.emplace_back(out.output(output));
  outputs.insert(outputs.end(), graph.inputs().end() - static_cast<ptrdiff_t>(passedOn), graph.inputs().end());
  return out.finish(operandsOf(graph.inputs()), outputs, text(outer.nameFor(node), "/", role));
}

void emitIf(SubgraphWriter& out, Code code, const Node& node) {
  const int32_t ifTrue = writeSubgraph(out, node, 0, "then");
  const int32_t ifFalse = writeSubgraph(out, node, 1, "else");
  out.add(code, out.arguments(node.inputs()), schema::CreateIfOptions(out.builder, ifTrue, ifFalse));
}

Choice chooseWhile(const Node& node) {
  if (!shortVariables(node).empty()) return lacks(Limit::EmptyTensor, "loop variables that grow from nothing");
  return WHILE;
}

// The operator has no captures, so they go round the loop as variables.
void emitWhile(SubgraphWriter& out, Code code, const Node& node) {
  const size_t variables = node.outputs().size();
  const int32_t condition = writeSubgraph(out, node, 0, "condition");
  const int32_t body = writeSubgraph(out, node, 1, "body", node.inputs().size() - variables);
  OperandList outputs = operandsOf(node.outputs());
  for (size_t slot = variables; slot < node.inputs().size(); ++slot)
    outputs.emplace_back(out.temporary(node.input(slot)->type()));
  out.add(code, out.arguments(node.inputs()), outputs, schema::CreateWhileOptions(out.builder, condition, body));
}

const OriginalOp* originalOf(const Node* node) {
  const Opaque* op = node ? node->as<Opaque>() : nullptr;
  return op && op->family == family ? static_cast<const OriginalOp*>(op->original.get()) : nullptr;
}

Choice chooseOpaque(const Node& node) {
  if (const OriginalOp* original = originalOf(&node)) return original->code;
  return std::unexpected(Refusal{Limit::Op, "we know this op only well enough to keep it in its own format"});
}

void emitOpaque(SubgraphWriter& out, Code code, const Node& node) {
  const OriginalOp& original = *originalOf(&node);
  OperandList inputs;
  size_t next = 0;
  for (const OriginalOperand& operand : original.inputs) {
    if (operand.constant)
      inputs.emplace_back(
          out.temporary({DType::Other, shapeOf(operand.shape)}, {operand.type, out.file.buffer(operand.constant)}));
    else
      inputs.emplace_back(operand.isInGraph ? node.input(next++) : nullptr);
  }
  Options options;
  options.version = original.version;
  options.customCode = original.customCode;
  options.customOptions = original.customOptions;
  if (const CopiedOptions& copy = original.options; !copy.bytes.empty()) {
    out.builder.PreAlign(copy.bytes.size(), sizeof(int64_t));
    out.builder.PushBytes(reinterpret_cast<const uint8_t*>(copy.bytes.data()), copy.bytes.size());
    options.type = copy.type;
    options.table = static_cast<flatbuffers::uoffset_t>(out.builder.GetSize() - copy.tablePosition);
  }
  out.add(code, inputs, options);
}

constexpr auto spellings = std::to_array<Spelling>({
    {&kindOf<If>, always<IF>, emitIf},
    {&kindOf<While>, chooseWhile, emitWhile},
    {&kindOf<Opaque>, chooseOpaque, emitOpaque},
});

}  // namespace

TensorFields foreignFieldsOf(const Value* value) {
  if (value->dtype() != DType::Other) return {};
  if (const OriginalOp* maker = originalOf(value->producer()))
    for (size_t slot = 0; slot < maker->results.size(); ++slot)
      if (value->producer()->output(slot) == value) return {maker->results[slot]};
  for (const Use& use : value->uses()) {
    const OriginalOp* user = originalOf(use.node);
    size_t slot = 0;
    for (size_t i = 0; user && i < user->inputs.size(); ++i)
      if (user->inputs[i].isInGraph && slot++ == use.slot) return {user->inputs[i].type};
  }
  return {};
}

std::span<const Spelling> controlSpellings() { return spellings; }

}  // namespace ferry::tflite
