#include "rewrite/simplify/absorb_clip.h"

namespace ferry {

Rule absorbClip(bool (*accepts)(const Op&)) {
  const Capture result;
  return {"absorb-clip", op<Clip>(as(result, opPattern(nullptr, {}, accepts))),
          [=](const Match& m, Builder& b) -> Rewritten {
            const Node& node = m.node(result);
            const Clamp range = m.root().as<Clip>()->range;
            if (activationOf(node.op()) != Clamp() || !isFloat(m[result]->dtype()) || range.min > range.max) return {};
            return b.add(withActivation(node.op(), range), node.inputs());
          }};
}

}  // namespace ferry
