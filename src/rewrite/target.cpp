#include "rewrite/target.h"

#include <algorithm>

#include "base/error.h"
#include "ir/core_ops.h"

namespace ferry {

Verdict Target::verdictOn(const Node& node) const {
  if (node.is<Sizes>() || node.is<ReadSizes>()) return std::nullopt;
  try {
    return judge(node);
  } catch (const Error& error) {
    if (!error.blamesModel()) throw;
    const bool isStatic = std::ranges::all_of(typesOf(node.inputs()), &Type::isStatic) && node.op().symbols().empty();
    return Refusal{isStatic ? Limit::Op : Limit::DynamicShape, error.message};
  }
}

}  // namespace ferry
