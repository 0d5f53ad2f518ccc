#include "formats/keras/masks.h"

#include <algorithm>

namespace ferry::keras {
namespace {

// A mask that the layer drops from some release of Keras 3 on. If the file leaves open which side it is on, only a use
// of the mask is refused.
TensorId keptBefore(int minor, NodeAdder& nodes, const Layer& layer, TensorId mask) {
  if (mask == absent || nodes.version().isSurelyAtLeast(3, minor)) return absent;
  if (!nodes.version().mayBeAtLeast(3, minor)) return mask;
  const auto refuse = +[](const Reading&) -> Values { refuseUnknownRelease(); };
  return nodes.addNode(layer, "Mask", callOn(layer.name + "/mask", {{mask}}), refuse)[0].id;
}

TensorId madeMask(NodeAdder& nodes, const Layer& layer, Call call) {
  call.name += "/mask";
  call.outputCount = 1;
  return nodes.addNode(layer, "Mask", std::move(call), layer.row->makeMask)[0].id;
}

bool mergesMasks(const Layer& layer, const Flows& inputs, const Version& version) {
  const auto isMasked = [](const Flow& flow) { return flow.mask() != absent; };
  const bool needsAll = version.isAtLeast(3, 4) && layer.op != "Concatenate";
  return needsAll ? std::ranges::all_of(inputs, isMasked) : std::ranges::any_of(inputs, isMasked);
}

// From Keras 3.8 on, MultiHeadAttention takes the masks off its inputs, for every later use of those too.
void eraseInputMasks(NodeAdder& nodes, const Layer& layer, const Call& call) {
  for (const char* name : {"x", "value", "key"})
    for (const Flow& flow : flowsIn(call, name)) *flow.sharedMask = keptBefore(8, nodes, layer, flow.mask());
}

}  // namespace

TensorId maskAfterSteps(NodeAdder& nodes, const Layer& layer, TensorId mask) {
  return keptBefore(16, nodes, layer, mask);
}

void passMask(NodeAdder& nodes, const Layer& layer, const Call& call, Flow& result) {
  const Version& version = nodes.version();
  const Flows inputs = flowsIn(call, "x");
  // Keras 3.0 to 3.3 finds no masks on a list of inputs.
  if (inputs.empty() || (inputs.size() > 1 && version.isAtLeast(3) && !version.isAtLeast(3, 4))) return;
  const Flows given = flowsIn(call, "mask");
  const bool passesGiven = !given.empty() && (!version.isAtLeast(3) || version.isSurelyAtLeast(3, 11));
  const TensorId incoming = passesGiven ? given[0].id : inputs[0].mask();
  TensorId& mask = *result.sharedMask;
  switch (layer.row->masks) {
    case MaskRule::Drops: break;
    case MaskRule::Keeps: mask = incoming; break;
    case MaskRule::KeepsInKeras3: mask = version.isAtLeast(3) ? incoming : absent; break;
    case MaskRule::IsIdentity: result.sharedMask = inputs[0].sharedMask; break;
    case MaskRule::Makes:
      if (layer.op == "Masking" || layer.flag("mask_zero")) mask = madeMask(nodes, layer, call);
      break;
    case MaskRule::Recurrent:
      if (layer.flag("return_sequences")) mask = maskAfterSteps(nodes, layer, incoming);
      break;
    case MaskRule::Merges:
      if (mergesMasks(layer, inputs, version)) mask = madeMask(nodes, layer, call);
      break;
    case MaskRule::Attends:
      if (version.isAtLeast(2, 10)) mask = inputs[0].mask();
      if (layer.op == "MultiHeadAttention") eraseInputMasks(nodes, layer, call);
  }
}

}  // namespace ferry::keras
