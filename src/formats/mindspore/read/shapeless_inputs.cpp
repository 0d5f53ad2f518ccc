#include "formats/mindspore/read/shapeless_inputs.h"

#include <algorithm>

#include "base/error.h"
#include "base/words.h"

namespace ferry::mindspore {
namespace {

struct RankedOperand {
  std::string_view ops;
  size_t slot;
  int64_t rank;
};

constexpr RankedOperand rankedOperands[] = {
    {"AvgPoolFusion Conv2DFusion Conv2dTransposeFusion DepthToSpace LRN MaxPoolFusion Resize SpaceToDepth", 0, 4},
    {"Fill Range", 0, 0},
    {"CumSum ExpandDims OneHot Range TensorListGetItem TensorListReserve TensorListSetItem TopKFusion Tril Triu", 1, 0},
    {"Gather NonMaxSuppression PadFusion Range", 2, 0},
    {"NonMaxSuppression", 3, 0},
    {"NonMaxSuppression", 4, 0},
};

bool reads(const ListedNode& node, size_t slot, TensorId tensor) {
  return slot < node.inputs.size() && node.inputs[slot] == tensor;
}

// Dropout computes x / rate * floor(rate + noise).
bool isDropoutRate(const Listing& listing, TensorId tensor) {
  const auto isFloored = [&](const ListedNode& sum) {
    if (sum.op != "AddFusion" || !std::ranges::contains(sum.inputs, tensor) || sum.outputs.empty()) return false;
    return std::ranges::any_of(
        listing.nodes, [&](const ListedNode& node) { return node.op == "Floor" && reads(node, 0, sum.outputs[0]); });
  };
  const auto divides = [&](const ListedNode& node) {
    return hasWord("DivFusion RealDiv", node.op) && reads(node, 1, tensor);
  };
  return std::ranges::any_of(listing.nodes, divides) && std::ranges::any_of(listing.nodes, isFloored);
}

std::optional<int64_t> rankShownByUses(const Listing& listing, TensorId input) {
  for (const ListedNode& node : listing.nodes)
    for (const RankedOperand& operand : rankedOperands)
      if (reads(node, operand.slot, input) && hasWord(operand.ops, node.op)) return operand.rank;
  // A branch lists its condition as the call's first operand.
  const auto branches = [&](const ListedNode& node) { return node.op == "Call" && reads(node, 0, input); };
  const bool isBool = listing.tensors[input].declared->dtype() == DType::Bool;
  if ((isBool && std::ranges::any_of(listing.nodes, branches)) || isDropoutRate(listing, input)) return 0;
  return std::nullopt;
}

}  // namespace

void settleRank(Listing& listing, const ListedEnd& input, const ImportOptions& options) {
  std::optional<Type>& type = listing.tensors[input.tensor].declared;
  if (!type || type->isRanked() || options.inputShapes.contains(input.name) || options.inputShapes.contains("")) return;
  const std::optional<int64_t> rank = rankShownByUses(listing, input.tensor);
  Shape shape;
  while (std::ssize(shape) < rank.value_or(0)) shape.push_back(Dim::symbol());
  type = type->withShape(shape);
  if (rank) return;
  const auto refuse = [name = input.name](const Translation&) -> Values {
    unsupported("the file does not say what shape the input ", name, " has; give it with ", option("inputShapes"));
  };
  for (ListedNode& node : listing.nodes)
    if (std::ranges::contains(node.inputs, input.tensor)) node.translate = refuse;
}

}  // namespace ferry::mindspore
