// The nodes that hold graphs: branches, loops, and nodes that are kept as the source had them.
#include "formats/onnx/file.h"
#include "formats/onnx/opsets.h"
#include "formats/onnx/source_op.h"
#include "formats/onnx/write/spelling.h"
#include "ir/core_ops.h"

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
Spelled loop(Speller& out, const Node& node) {
  Graph& test = *node.subgraphs[0];
  const Terms operands = out.inputs();
  const auto firstCapture = operands.begin() + std::ssize(node.outputs());
  const Terms captures(firstCapture, operands.end());
  Term* starts = out.inlined(test, operands)[0];
  Call& call = out.addWhole("Loop", joined(Terms{nullptr, starts}, Terms(operands.begin(), firstCapture)));

  const Terms counters = out.variables({Type(DType::Int64, {}), Type(DType::Bool, {})});
  const Terms now = out.variables(typesOf(node.outputs()));
  call.blocks.push_back(out.block(joined(counters, now), [&](Speller& inner) {
    const Terms next = inner.inlined(*node.subgraphs[1], joined(now, captures));
    return joined(inner.inlined(test, joined(next, captures)), next);
  }));
  return call.outputs;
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
