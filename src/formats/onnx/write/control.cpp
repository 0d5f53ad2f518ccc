// The nodes that hold graphs: branches, loops, and nodes that are kept as the source had them.
#include "formats/onnx/file.h"
#include "formats/onnx/opsets.h"
#include "formats/onnx/source_op.h"
#include "formats/onnx/write/spelling.h"
#include "ir/core_ops.h"
#include "rewrite/analysis/loops.h"

namespace ferry::onnx {
namespace {

Spelled branches(Speller& out, const Node& node) {
  const Terms operands = out.inputs();
  const Terms captures(operands.begin() + 1, operands.end());
  Call& call = out.addWhole("If", {operands[0]});
  for (const auto& branch : node.subgraphs)
    call.blocks.push_back(out.block(Terms(), [&](Speller& inner) { return inner.inlined(*branch, captures); }));
  return call.outputs;
}

// ONNX tests the condition that it is given, and then the one that each pass leaves. So the While's condition is
// written twice: before the Loop, and at the end of its body.
// A list that starts empty and gains a row in each pass becomes a scan output, which the runtime never copies. The body
// sees it empty, and so gives just the row.
Spelled loop(Speller& out, const Node& node) {
  Graph& test = *node.subgraphs[0];
  const Terms operands = out.inputs();
  Ints scanned = collectingVariables(node);
  std::erase_if(scanned, [&](int64_t index) { return node.input(index)->dim(0) != 0; });
  Ints carried = sequence(0, std::ssize(node.outputs()));
  std::erase_if(carried, [&](int64_t index) { return contains(scanned, index); });
  const Ints order = joined(carried, scanned);
  const Types types = typesOf(node.outputs());
  Term* starts = out.inlined(test, operands)[0];
  Call& call = out.add(permuted(types, order), "Loop", joined(Terms{nullptr, starts}, permuted(operands, carried)));

  const Terms counters = out.variables({Type(DType::Int64, {}), Type(DType::Bool, {})});
  const Terms now = out.variables(permuted(types, carried));
  const auto argumentsWith = [&](const Terms& variables) {
    Terms arguments = operands;
    for (size_t i = 0; i < carried.size(); ++i) arguments[carried[i]] = variables[i];
    return arguments;
  };
  call.blocks.push_back(out.block(joined(counters, now), [&](Speller& inner) {
    const Terms next = inner.inlined(*node.subgraphs[1], argumentsWith(now));
    Terms results = joined(inner.inlined(test, argumentsWith(permuted(next, carried))), permuted(next, carried));
    for (const int64_t index : scanned) {
      Term* row = next[index]->isMadeBy("Concat") ? next[index]->maker->inputs.back() : next[index];
      const Type item = types[index].withShape(part(node.input(index)->shape(), 1, types[index].rank()));
      results.push_back(inner.call(item, "Reshape", {row, inner.sizes(item.shape())}));
    }
    return results;
  }));
  return permuted(call.outputs, inverse(order));
}

Spelled kept(Speller& out, const Node& node) {
  if (!keptSourceOf(node)) return noSuchOp(node);
  const SourceOp& source = *keptSourceOf(node);
  const int64_t opset = out.version();
  const bool isStandard = domainOf(source.proto->domain()).empty();
  const int64_t sourceOpset = standardOpsetOf(source.file->model);
  if (!source.bodies.empty() && (source.isInFunction || !source.file->model.functions().empty()))
    return Refusal{Limit::Op, "it can only be kept as it is, and its subgraphs may depend on the model's functions"};
  if ((isStandard && !carriesOver(source.op, source.attributes.contains("axes"), source.opset, opset)) ||
      (!source.bodies.empty() && sourceOpset != opset))
    return Refusal{Limit::Op,
                   text("it can only be kept as it is, so it cannot move from opset ", sourceOpset, " to ", opset)};
  Call& call = out.addWhole(source.op, out.inputs());
  call.isKept = true;
  return call.outputs;
}

}  // namespace

std::vector<Spelling> controlSpellings() {
  return {{&kindOf<If>, branches}, {&kindOf<While>, loop}, {&kindOf<Verbatim>, kept}, {&kindOf<Opaque>, kept}};
}

}  // namespace ferry::onnx
