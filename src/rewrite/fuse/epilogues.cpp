// Lets an op do the small step that follows it.
#include "ops/reduction.h"
#include "ops/shaping.h"
#include "rewrite/simplify/absorb_clip.h"

namespace ferry {
namespace {

Rule dropAxesInReduce() {
  const Capture x;
  return {"drop-axes-in-reduce", op<Reshape>(op<Reduce>(x)), [=](const Match& m, Builder& b) -> Rewritten {
            Reduce reduce = *m.root().input()->producedBy<Reduce>();
            reduce.keepsAxes = !reduce.keepsAxes;
            Value* result = b.add(reduce, {m[x]});
            return result->type() == m.root().output()->type() ? result : Rewritten();
          }};
}

}  // namespace

std::vector<Fusion> epiloguesFusions() {
  return {absorbClip([](const Op& op) { return activationOf(op).has_value(); }), dropAxesInReduce()};
}

}  // namespace ferry
