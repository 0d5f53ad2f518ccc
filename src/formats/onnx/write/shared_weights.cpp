#include "formats/onnx/write/shared_weights.h"

#include <map>

namespace ferry::onnx {
namespace {

using namespace kit;

bool isLargeMatrix(const Term* term) {
  constexpr int64_t fewestBytes = 4096;
  return term && term->constant() && term->rank() == 2 && term->constant()->byteCount() >= fewestBytes &&
         !term->isQuantized() && !term->constant()->isSplat();
}

}  // namespace

void shareTransposedWeights(Program& program) {
  std::map<std::pair<const Source*, Ints>, Term*> terms;
  std::vector<Call*> calls;
  for (Call* call : program.blocks[0].calls) {
    for (Term*& input : call->inputs) {
      if (call->isKept || !isLargeMatrix(input)) continue;
      const auto flipped = terms.find(input->constant()->transposed({1, 0}).identity());
      const auto [own, isNew] = terms.emplace(input->constant()->identity(), input);
      if (isNew && flipped != terms.end() && flipped->second->dtype() == input->dtype()) {
        calls.push_back(program.addCall("Transpose", {flipped->second}, {input->type}));
        calls.back()->node = call->node;
        own->second = &calls.back()->output();
      }
      if (own->second->maker && own->second->type == input->type) input = own->second;
    }
    calls.push_back(call);
  }
  program.blocks[0].calls = std::move(calls);
}

}  // namespace ferry::onnx
