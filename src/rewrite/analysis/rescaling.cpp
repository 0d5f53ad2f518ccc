#include "rewrite/analysis/rescaling.h"

#include <algorithm>

#include "ops/binary.h"
#include "ops/linear.h"
#include "rewrite/analysis/layers.h"

namespace ferry {

bool rescalesTooFar(const Node& node, double mostForSums) {
  const auto* binary = node.as<Binary>();
  const bool isSum = binary && (binary->kind == Binary::Add || binary->kind == Binary::Sub);
  if (!isSum && !node.op().traits().isLayer && !node.is<MatMul>()) return false;
  const Values values{node.input(0), node.input(1), node.output()};
  if (!std::ranges::all_of(values, &Value::isQuantized)) return false;
  const auto scale = [&](size_t i) { return std::ranges::max(values[i]->element().quantization->scales); };
  if (isSum) return std::max(scale(0), scale(1)) >= mostForSums * scale(2);
  // A smaller factor becomes zero, which only a 64-bit sum of products can tell.
  const double factor = scale(0) * scale(1) / scale(2);
  return factor >= 256 || (factor < 0x1p-31 && node.input()->dtype() == DType::Int16);
}

}  // namespace ferry
