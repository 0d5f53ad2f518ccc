#include "rewrite/support/rescaling.h"

#include <algorithm>

#include "ops/binary.h"
#include "ops/linear.h"
#include "rewrite/support/layers.h"

namespace ferry {

bool rescalesTooFar(const Node& node, double mostForSums) {
  const auto* binary = node.as<Binary>();
  const bool isSum = binary && (binary->kind == Binary::Add || binary->kind == Binary::Sub);
  if (!isSum && !isLayer(node.op()) && !node.is<MatMul>()) return false;
  const Values values{node.input(0), node.input(1), node.output()};
  if (!std::ranges::all_of(values, &Value::isQuantized)) return false;
  const auto scale = [&](size_t i) { return std::ranges::max(values[i]->element().quantization->scales); };
  return isSum ? std::max(scale(0), scale(1)) >= mostForSums * scale(2) : scale(0) * scale(1) >= 256 * scale(2);
}

}  // namespace ferry
