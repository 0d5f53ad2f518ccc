#include "formats/kit/runtime.h"

#include "ops/assembly.h"
#include "ops/reduction.h"

namespace ferry::kit {

TypeSet typeSetOf(const Element& element) {
  return element.isQuantized() ? quantized(element.dtype) : plain(element.dtype);
}

std::vector<Kernel> Runtime::allKernels() const {
  return joined(extends ? extends->allKernels() : std::vector<Kernel>(), kernels);
}

std::vector<const Quirk*> Runtime::allQuirks() const {
  std::vector<const Quirk*> all = extends ? extends->allQuirks() : std::vector<const Quirk*>();
  for (const Quirk& quirk : quirks) all.push_back(&quirk);
  return all;
}

Message Runtime::wayOut() const {
  if (lenientProfile.empty()) return {};
  return message("; ", option("target", text(lenientProfile)), " writes it as it is");
}

bool touchesQuantized(const Call& call) {
  return call.anyTerm([](const Term& term) { return term.isQuantized(); });
}

bool hasDynamicShape(const Call& call) {
  return call.anyTerm([](const Term& term) { return !term.type.isStatic(); });
}

bool hasWideIndices(const Call& call) {
  if (const auto* arg = call.spells<ArgReduce>()) return arg->index != DType::Int32;
  const std::optional<size_t> slot = call.node->op().traits().indexSlot;
  return slot && call.node->input(*slot)->dtype() != DType::Int32;
}

bool mirrorsTooFar(const Call& call) {
  const Pad& op = *call.spells<Pad>();
  if (op.mode != Pad::Mode::Reflect && op.mode != Pad::Mode::Symmetric) return false;
  for (size_t axis = 0; axis < op.before.size(); ++axis) {
    const Dim longest = max(op.before[axis], op.after[axis]);
    if (longest != 0 && provablyAtMost(call.input().shape()[axis], longest)) return true;
  }
  return false;
}

}  // namespace ferry::kit
