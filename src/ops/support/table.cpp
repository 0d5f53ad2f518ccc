#include "ops/support/table.h"

#include <algorithm>

#include "ir/core_ops.h"
#include "tables/ops.h"

namespace ferry {

const std::vector<Op>& allOps() {
  static const std::vector<Op> ops = [] {
    std::vector<Op> all = everyOp();
    all.insert(all.end(), {Sizes(), ReadSizes(), Dequantize(), If(), While()});
    return all;
  }();
  return ops;
}

const Op* opLabelled(std::string_view label) {
  const auto found = std::ranges::find(allOps(), label, &Op::label);
  return found == allOps().end() ? nullptr : &*found;
}

}  // namespace ferry
