#include "rewrite/analysis/batches.h"

#include <algorithm>

#include "ir/core_ops.h"
#include "ops/attributes/window.h"
#include "ops/indexing.h"
#include "ops/linear.h"
#include "ops/recurrent.h"
#include "ops/sampling.h"
#include "ops/shaping.h"

namespace ferry {
namespace {

// Where the batch is in a tensor. The axis may have been merged with others, of which `before` come ahead of it.
struct Place {
  int64_t axis;
  Dim before = 1;

  bool operator==(const Place&) const = default;
};

class Search {
 public:
  Search(const Graph& graph, Shape symbols) : symbols_(std::move(symbols)), facts_(graph.valueCount()) {}

  bool isIndependent(const Graph& graph) {
    for (const Value* input : graph.inputs())
      if (!record(input, 1, /*varies=*/true) || (placeOf(input) && !isWholeAxis(input, 0))) return false;
    if (!std::ranges::all_of(graph.nodes(), [&](const Node* node) { return follow(*node); })) return false;
    return std::ranges::all_of(graph.outputs(), [&](const Value* output) {
      const std::optional<Place>& place = placeOf(output);
      return place && facts_[output->id()].varies && isWholeAxis(output, place->axis) &&
             elementCount(part(output->shape(), 0, place->axis)) == 1;
    });
  }

 private:
  struct Facts {
    std::optional<Place> place;
    bool varies = false;  // from item to item, unlike a constant that is broadcast to the batch
  };

  const std::optional<Place>& placeOf(const Value* value) const { return facts_[value->id()].place; }

  Dim withBatch(const Dim& size, const Dim& batch) const {
    return size.substituted(
        [&](const Dim& symbol) { return std::ranges::contains(symbols_, symbol) ? batch : symbol; });
  }

  bool mentionsBatch(const Dim& size) const { return withBatch(size, 1) != size; }

  bool isWholeAxis(const Value* value, int64_t axis) const {
    return withBatch(value->dim(axis), symbols_[0]) == symbols_[0];
  }

  // Fails unless the shape has the batch as a factor of one axis, or not at all.
  bool record(const Value* value, const Dim& before, bool varies) {
    if (!value->type().isRanked()) return false;
    Facts& facts = facts_[value->id()];
    for (int64_t axis = 0; axis < value->rank(); ++axis) {
      const Dim& size = value->dim(axis);
      if (!mentionsBatch(size)) continue;
      if (facts.place || withBatch(size, symbols_[0]) != withBatch(size, 1) * symbols_[0]) return false;
      facts = {Place{axis, before}, varies};
    }
    return true;
  }

  bool followReshape(const Node& node) {
    const Value* result = node.output();
    const Place& from = *placeOf(node.input());
    if (!record(result, 1, facts_[node.input()->id()].varies) || !placeOf(result)) return false;
    Place& to = *facts_[result->id()].place;
    const Dim ahead = elementCount(part(node.input()->shape(), 0, from.axis)) * from.before;
    const Dim outer = elementCount(part(result->shape(), 0, to.axis));
    const Dim rest = withBatch(result->dim(to.axis), 1);
    if (outer == 0) return false;
    to.before = floorDiv(ahead, outer);
    return to.before != 0 && to.before * outer == ahead && floorDiv(rest, to.before) * to.before == rest;
  }

  // The axis of the first result whose indices each follow from the same index of this axis of an operand, if any.
  static std::optional<int64_t> axisInResult(const Node& node, size_t slot, int64_t axis) {
    const int64_t rank = node.input(slot)->rank();
    const int64_t resultRank = node.output()->rank();
    const auto onlyIf = [](bool holds, int64_t result) { return holds ? std::optional(result) : std::nullopt; };
    if (const auto* transpose = node.as<Transpose>()) return inverse(transpose->permutation)[axis];
    if (const auto* gather = node.as<Gather>()) {
      if (axis < gather->batchAxes) return axis;
      if (slot == 1) return gather->axis + axis - gather->batchAxes;
      return onlyIf(axis != gather->axis, axis < gather->axis ? axis : axis + resultRank - rank);
    }
    if (const auto* product = node.as<MatMul>()) {
      const bool isRow = slot == 0 && !product->transposeA && axis == rank - 2;
      return onlyIf(axis < rank - 2 || isRow, axis + resultRank - rank);
    }
    if (node.is<Dense>()) return onlyIf(slot == 0 && axis < rank - 1, axis);
    if (node.is<Recurrent>()) return onlyIf(rank == 3 && axis == 1, 2);
    if (takesBatchOfItems(&node)) return onlyIf(axis == 0 && (slot == 0 || node.is<GridSample>()), 0);
    if (node.is<Broadcast>()) return axis + resultRank - rank;

    const std::optional<Alignment> alignment = node.op().alignment(typesOf(node.inputs()));
    if (!alignment || slot >= alignment->alignedOperands) return std::nullopt;
    const int64_t aligned = axis + (alignment->dropsActing ? node.input()->rank() : resultRank) - rank;
    const auto isDropped = [&](int64_t acting) { return alignment->dropsActing && acting < aligned; };
    return onlyIf(!contains(alignment->acting, aligned), aligned - std::ranges::count_if(alignment->acting, isDropped));
  }

  // Whether the batch lines up with a dynamic axis that is not known as the batch, but may have to equal it.
  bool meetsOtherAxis(const Node& node, int64_t resultAxis) const {
    for (size_t slot = 0; slot < node.inputs().size(); ++slot) {
      const Value* operand = node.input(slot);
      for (int64_t axis = 0; !placeOf(operand) && axis < operand->rank(); ++axis)
        if (!operand->dim(axis).isStatic() && axisInResult(node, slot, axis) == resultAxis) return true;
    }
    return false;
  }

  bool follow(const Node& node) {
    if (!node.subgraphs.empty()) return false;
    if (node.is<Reshape>() && placeOf(node.input())) return followReshape(node);
    if (const auto* slice = node.as<Slice>();
        slice && std::ranges::any_of(slice->begin, [&](const Dim& at) { return mentionsBatch(at); }))
      return false;
    std::optional<Place> place;
    bool varies = false;
    for (size_t slot = 0; slot < node.inputs().size(); ++slot) {
      const Facts& facts = facts_[node.input(slot)->id()];
      if (!facts.place) continue;
      const std::optional<int64_t> axis = axisInResult(node, slot, facts.place->axis);
      if (!axis || (place && *place != Place{*axis, facts.place->before})) return false;
      place = {*axis, facts.place->before};
      varies |= facts.varies;
    }
    if (place && meetsOtherAxis(node, place->axis)) return false;
    for (const Value* result : node.outputs())
      if (!record(result, place ? place->before : 1, varies)) return false;
    if (place) return placeOf(node.output()) == place;
    // Only copies may bring the batch in.
    const bool repeats =
        node.is<Broadcast>() && placeOf(node.output()) && isWholeAxis(node.output(), placeOf(node.output())->axis);
    return repeats ||
           std::ranges::none_of(node.op().symbols(), [&](const Dim& symbol) { return mentionsBatch(symbol); });
  }

  Shape symbols_;
  std::vector<Facts> facts_;  // by the value's id
};

}  // namespace

bool takesBatchOfItems(const Node* node) {
  return layoutOf(node->op()) || node->is<GridSample>() || node->is<Recurrent>();
}

Shape independentBatchOf(const Graph& graph) {
  Shape symbols;
  for (const Value* input : graph.inputs()) {
    if (!input->type().isRanked()) return {};
    if (input->rank() == 0 || !input->dim(0).isSymbol()) continue;
    const Dim& first = input->dim(0);
    if (symbols.empty() || (!first.name().empty() && first.name() == symbols[0].name())) symbols.push_back(first);
  }
  return !symbols.empty() && Search(graph, symbols).isIndependent(graph) ? symbols : Shape();
}

}  // namespace ferry
