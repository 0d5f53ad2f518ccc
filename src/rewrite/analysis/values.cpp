#include "rewrite/analysis/values.h"

#include <algorithm>

#include "ops/assembly.h"
#include "ops/shaping.h"

namespace ferry {

bool isMadeBy(const Value* value, const Op& op) { return value->producer() && value->producer()->op() == op; }

bool isZero(const Value* value) {
  if (value->producedBy<Broadcast>()) return isZero(value->producer()->input());
  return value->constant() && value->constant()->uniformValue() == 0.0;
}

Dim startOfPart(const Value* part) {
  Dim start = 0;
  for (size_t i = 0; part->producer()->output(i) != part; ++i) start = start + part->producedBy<Split>()->sizes[i];
  return start;
}

size_t inputSlotOf(const Value* value) {
  const Values& inputs = value->graph().inputs();
  return std::ranges::find(inputs, value) - inputs.begin();
}

}  // namespace ferry
