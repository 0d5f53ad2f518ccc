#include "rewrite/support/op_traits.h"

#include "ops/indexing.h"
#include "ops/reduction.h"

namespace ferry {

std::optional<size_t> indexSlot(const Op& op) {
  if (op.as<OneHot>()) return 0;
  const bool gathers = op.as<Gather>() || op.as<GatherNd>() || op.as<GatherElements>();
  if (gathers || op.as<ScatterNd>() || op.as<ScatterElements>()) return 1;
  return std::nullopt;
}

bool holdsData(const Op& op, size_t slot) { return op.as<Select>() ? slot > 0 : slot != indexSlot(op); }

bool onlyMoves(const Op& op) {
  if (const auto* scatter = op.as<ScatterNd>()) return scatter->combine == Combine::Replace;
  if (const auto* scatter = op.as<ScatterElements>()) return scatter->combine == Combine::Replace;
  return op.kind().moves > 0 || op.as<Select>() || op.as<OneHot>();
}

bool onlyCompares(const Op& op) {
  if (const auto* binary = op.as<Binary>())
    return binary->activation.isNone() &&
           (binary->isComparison() || binary->kind == Binary::Min || binary->kind == Binary::Max);
  if (const auto* reduce = op.as<Reduce>()) return reduce->kind == Reduce::Min || reduce->kind == Reduce::Max;
  return op.as<ArgReduce>() || op.as<TopK>() || op.label() == "MaxPool";
}

}  // namespace ferry
