#include "formats/onnx/write/spelling.h"

#include <algorithm>

#include "base/text.h"
#include "formats/onnx/file.h"
#include "formats/onnx/opsets.h"
#include "formats/onnx/source_op.h"
#include "formats/onnx/write/kernels.h"
#include "ir/core_ops.h"
#include "ops/attributes/clamp.h"
#include "rewrite/staging.h"

namespace ferry::onnx {
namespace {

Spelling keep(const SourceOp& source, int64_t opset) {
  const bool isStandard = domainOf(source.proto->domain()).empty();
  const int64_t sourceOpset = standardOpsetOf(source.file->model);
  if (!source.bodies.empty() && (source.isInFunction || !source.file->model.functions().empty()))
    return Refusal{Limit::Op, "it can only be kept as it is, and its subgraphs may depend on the model's functions"};
  if ((isStandard && !carriesOver(source.op, source.attributes.contains("axes"), source.opset, opset)) ||
      (!source.bodies.empty() && sourceOpset != opset))
    return Refusal{Limit::Op,
                   text("it can only be kept as it is, so it cannot move from opset ", sourceOpset, " to ", opset)};
  return Terms();
}

// Quantized integers can be moved as they are. All else is a float op between DequantizeLinear and QuantizeLinear.
bool movesIntegers(const Node& node) {
  const Element& element = node.output()->element();
  if (!node.op().traits().onlyMoves || !element.isPerTensor() || element.quantization->bits != 0) return false;
  for (size_t slot = 0; slot < node.inputs().size(); ++slot)
    if (node.op().holdsData(slot) && node.input(slot)->element() != element) return false;
  return std::ranges::all_of(node.outputs(), [&](const Value* output) { return output->element() == element; });
}

Verdict checkCommonLimits(const Node& node) {
  if (layoutOf(node.op()) == Layout::ChannelsLast)
    return Refusal{.limit = Limit::Layout, .reason = "ONNX has the channels first", .layout = Layout::ChannelsFirst};
  if (touchesQuantized(node) && !node.op().kind().seesQuantization && !movesIntegers(node))
    return Refusal{Limit::Quantization, "ONNX has no quantized form of it", DType::Other};
  if (!activationOf(node.op()).value_or(Clamp()).isNone())
    return Refusal{Limit::Activation, "ONNX has no fused activations"};
  return std::nullopt;
}

const Speller* spellerOf(const OpKind& kind) {
  for (const Spellers table :
       {elementwiseSpellers(), movementSpellers(), indexingSpellers(), spatialSpellers(), layerSpellers()})
    if (const auto found = std::ranges::find(table, &kind, &Speller::kind); found != table.end()) return &*found;
  return nullptr;
}

}  // namespace

const SourceOp* keptSourceOf(const Node& node) {
  if (const auto* verbatim = node.as<Verbatim>()) return verbatim->source.get();
  const auto* opaque = node.as<Opaque>();
  return opaque && opaque->family == family ? static_cast<const SourceOp*>(opaque->original.get()) : nullptr;
}

Spelling spell(const Node& node, int64_t opset) {
  if (const SourceOp* source = keptSourceOf(node)) return keep(*source, opset);
  if (node.is<If>() || node.is<While>()) return Terms();
  if (const Verdict refusal = checkCommonLimits(node)) return *refusal;
  const Speller* speller = spellerOf(node.op().kind());
  if (!speller) return noSuchOp(node);
  Spelling spelling = speller->spell(node, opset);
  for (const Term& result : spelling.results)
    if (const Verdict refusal = checkKernels(result, opset)) return *refusal;
  return spelling;
}

}  // namespace ferry::onnx
