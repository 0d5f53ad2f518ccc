#include "ops/text/table.h"

#include <algorithm>

#include "ir/core_ops.h"
#include "tables/ops.h"

namespace ferry {

const Op* opLabelled(std::string_view label) {
  static const std::vector<Op> ops = [] {
    std::vector<Op> all = everyOp();
    all.insert(all.end(), {Sizes(), ReadSizes(), Dequantize(), If(), While()});
    return all;
  }();
  const auto found = std::ranges::find(ops, label, &Op::label);
  return found == ops.end() ? nullptr : &*found;
}

}  // namespace ferry
