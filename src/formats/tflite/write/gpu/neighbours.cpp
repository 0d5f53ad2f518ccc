#include "formats/tflite/write/gpu/neighbours.h"

#include <algorithm>
#include <cmath>

#include "base/words.h"
#include "formats/tflite/write/gpu/constants.h"
#include "formats/tflite/write/runtimes.h"
#include "ops/convolution.h"
#include "rewrite/analysis/bounds.h"

namespace ferry::tflite {
namespace {

// The GPU removes a RESHAPE that leaves its four axes as they are. Null for a constant and for an input.
const Call* makerBehindReshapes(const Term& term) {
  return term.isMadeBy("RESHAPE") ? makerBehindReshapes(term.maker->input()) : term.maker;
}

bool isMadeByAny(const Term& term, std::string_view ops) {
  const Call* maker = makerBehindReshapes(term);
  return maker && hasWord(ops, maker->op);
}

// It turns a CONCATENATION with zeros into a PAD.
bool isZeroPadded(const Term& term) {
  if (!isMadeByAny(term, "CONCATENATION")) return isMadeByAny(term, "PAD");
  const Call& join = *makerBehindReshapes(term);
  const auto mayBeZeros = [](const Term& part) {
    return gpuConstantOf(part) != nullptr || isMadeByAny(part, "CONCATENATION DEQUANTIZE");
  };
  return join.inputs.size() == 2 && join.anyInput(mayBeZeros);
}

// Two calls run in the same part if they wait for the same ops on the CPU. Each call is given the last call before
// which that set grew, or null if it is empty.
class Parts {
 public:
  explicit Parts(const Judge& tables) : tables_(tables) {}

  const Call* place(const Call& call) {
    const Call* start = tables_.verdictOn(call, /*isFinal=*/true) ? &call : nullptr;
    for (const Term* input : call.inputs)
      if (const Call* other = startOf(input)) start = !start || start == other ? other : &call;
    for (const Term* output : call.outputs) starts_[output] = start;
    return start;
  }

  const Call* startOf(const Term* term) const {
    const auto known = starts_.find(term);
    return known == starts_.end() ? nullptr : known->second;
  }

 private:
  const Judge& tables_;
  std::map<const Term*, const Call*> starts_;
};

void copyBetweenParts(Block& block, Program& program, const Judge& tables) {
  std::map<const Term*, int> readers;
  for (const Call* call : block.calls)
    for (const Term* input : call->inputs) ++readers[input];

  Parts parts(tables);
  for (Call* call : std::exchange(block.calls, {})) {
    const Call* start = parts.place(*call);
    for (Term*& input : call->inputs) {
      if (!input || !input->maker || gpuConstantOf(*input) || !((f32 | i32) & typeSetOf(input->element()))) continue;
      if (readers[input] < 2 || parts.startOf(input) == start) continue;
      readers[input] = 0;  // one copy breaks every pattern
      Call* copy = block.calls.emplace_back(program.addCall("CAST", {input}, {input->type}));
      copy->node = input->maker->node;
      input = &copy->output();
    }
    for (Block& nested : call->blocks) copyBetweenParts(nested, program, tables);
    block.calls.push_back(call);
  }
}

bool hasSpareLanes(const Term& term) {
  return term.element() == DType::Float32 && (term.rank() < 2 || term.shape().back().valueOr(1) % 4 != 0);
}

// Looks at `budget` calls at most, and then fears the worst.
bool mayBeNonFinite(const Term& term, int& budget) {
  if (const Constant* constant = gpuConstantOf(term))
    return constant->count() == 1 && !std::isfinite(constant->reals()[0]);
  if (!term.maker || !hasSpareLanes(term)) return false;
  const Call& maker = *term.maker;
  if (hasWord("CONV_2D TRANSPOSE_CONV FULLY_CONNECTED", maker.op)) return false;
  if (--budget < 0 || hasWord("EXP LOG SQRT RSQRT POW DIV FLOOR_DIV FLOOR_MOD", maker.op)) return true;
  return std::ranges::any_of(maker.inputs, [&](const Term* input) { return input && mayBeNonFinite(*input, budget); });
}

}  // namespace

bool mergesWrongly(const Call& call, size_t slot) {
  const Term& input = call.input(slot);
  if (input.element() != DType::Float32) return false;
  // A merged PADV2 forgets its value.
  if (isMadeByAny(input, "PADV2")) return hasWord("CONV_2D DEPTHWISE_CONV_2D AVERAGE_POOL_2D MAX_POOL_2D ADD", call.op);
  // Pools skip their own padding, and an ADD that takes the padding over no longer broadcasts.
  if (call.op == "AVERAGE_POOL_2D") return isZeroPadded(input);
  if (call.op == "MAX_POOL_2D") return isZeroPadded(input) && boundsOf(call.node->input()).min < 0;
  if (call.op == "ADD") return isZeroPadded(input) && call.input(0).shape() != call.input(1).shape();
  // A factor moves into the weights as if there were no groups.
  if (call.op == "CONV_2D") return isMadeByAny(input, "MUL") && call.spells<Conv>()->groups > 1;
  // A normalisation becomes a kernel that takes the variance in one pass, and loses it where the mean is large.
  if (hasWord("SUB SQUARED_DIFFERENCE", call.op)) return isMadeByAny(input, "MEAN");
  // Sums of products with slices become a correlation, whatever the slices are of.
  return call.op == "CONCATENATION" && isMadeByAny(input, "SUM MEAN");
}

void copyBetweenParts(Program& program, const Judge& tables) {
  for (Block& block : program.blocks) copyBetweenParts(block, program, tables);
}

bool mayHaveNonFiniteLanes(const Term& term) {
  int budget = 64;
  return term.maker && term.rank() > 0 && mayBeNonFinite(term, budget);
}

Term* throughMemory(Speller& out, Term* x) {
  return out.call(x->type, "TILE", {x, out.ints(Ints(x->shape().size(), 1))});
}

}  // namespace ferry::tflite
