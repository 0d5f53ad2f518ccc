#include "rewrite/ranges/uses.h"

#include <algorithm>

#include "ir/core_ops.h"
#include "ops/assembly.h"
#include "ops/binary.h"
#include "ops/conversion.h"
#include "ops/indexing.h"
#include "ops/shaping.h"
#include "rewrite/ranges/op_ranges.h"

namespace ferry {
namespace {

using Dims = std::set<Dim, Dim::Before>;

void restrict(UseFacts& facts, const Value* value, const Range& limit) {
  Range& known = facts.limits[value];
  known = clamped(known, limit);
}

// The sizes of the graph's tensors, and its offsets into them.
Dims extentsIn(const Graph& graph) {
  Dims extents;
  for (const Node* node : graph.nodes()) {
    for (const Value* result : node->outputs())
      if (result->type().isRanked()) extents.insert(result->shape().begin(), result->shape().end());
    if (const auto* pad = node->as<Pad>()) extents.insert_range(joined(pad->before, pad->after));
    if (const auto* slice = node->as<Slice>())
      for (const Dim& begin : slice->begin) extents.insert(max(begin, 0));
  }
  return extents;
}

// A number that is read as a size may be a marker, such as "to the end", unless a large one makes an extent absurd.
void learnFromSizes(UseFacts& facts, const Graph& graph) {
  constexpr double large = 2 * largestCount;
  std::vector<const Node*> readers;
  for (const Node* node : graph.nodes())
    if (node->is<ReadSizes>() && node->input()->dtype() == DType::Int64) readers.push_back(node);
  if (readers.empty()) return;

  std::map<Dim, Shape, Dim::Before> extentsWith;
  for (const Dim& extent : extentsIn(graph)) {
    Shape symbols;
    extent.collectSymbols(symbols);
    for (const Dim& symbol : symbols) extentsWith[symbol].push_back(extent);
  }
  const auto isRuledOut = [&](const Node* reader, const Range& supposed) {
    return std::ranges::all_of(reader->as<ReadSizes>()->symbols, [&](const Dim& symbol) {
      SizeRanges sizes;
      sizes.bind(symbol, supposed);
      return std::ranges::any_of(extentsWith[symbol], [&](const Dim& extent) {
        const Range range = sizes.of(extent);
        return range.low > largestCount || range.high < -largestCount;
      });
    });
  };
  for (const Node* reader : readers) {
    if (isRuledOut(reader, {.low = large})) restrict(facts, reader->input(), {.high = large});
    if (isRuledOut(reader, {.high = -large})) restrict(facts, reader->input(), {.low = -large});
  }
}

void learnFromIndices(UseFacts& facts, const Node& node) {
  const std::optional<size_t> slot = node.op().traits().indexSlot;
  if (!slot || node.is<OneHot>()) return;
  const auto* gather = node.as<Gather>();
  double longest = 0;
  for (const Dim& size : gather ? Shape{node.input()->dim(gather->axis)} : node.input()->shape())
    longest = std::max(longest, SizeRanges::ofCount(size).high);
  restrict(facts, node.input(*slot), Range::around(longest));
}

// Whether each element of each operand is in the result.
bool keepsEveryElement(const Node& node) {
  if (node.is<Cast>())
    return isInteger(node.input()->dtype()) && Range::of(node.input()->dtype()).fits(node.output()->dtype());
  return node.is<Reshape>() || node.is<Transpose>() || node.is<Concat>() || node.is<Broadcast>() || node.is<Tile>();
}

// What a limit on the result shows about the first operand of x + c, x - c or x / c. That holds even if a sum wraps.
std::optional<Range> limitBefore(const Node& node, const Range& limit) {
  const auto* binary = node.as<Binary>();
  if (!binary || !binary->activation.isNone() || node.output()->element() != DType::Int64) return std::nullopt;
  if (!node.input(1)->constant() || !limit.fits(DType::Int32)) return std::nullopt;
  const Range number = rangeOfConstant(*node.input(1)->constant());
  if (!number.fits(DType::Int32)) return std::nullopt;
  if (binary->kind == Binary::Add) return limit - number;
  if (binary->kind == Binary::Sub) return limit + number;
  if (binary->isAnyOf({Binary::Div, Binary::FloorDiv})) return (limit + Range::around(1)) * number;
  return std::nullopt;
}

bool isScalar(const Value* value, double number) {
  return value->constant() && value->constant()->count() == 1 && value->constant()->uniformValue() == number;
}

bool testsOperand(const UseFacts& facts, const Node& node, size_t slot) {
  const bool isResultTested = facts.tested.contains(node.output());
  const auto* binary = node.as<Binary>();
  if (node.is<Cast>()) return isResultTested || node.output()->dtype() == DType::Bool;
  if (!binary) return isResultTested && node.op().traits().onlyMoves && node.op().holdsData(slot);
  const Value* other = node.input(1 - slot);
  if (binary->kind == Binary::Sub) return slot == 1 && isScalar(other, 1);
  if (binary->kind == Binary::Mul) return isResultTested;
  return binary->isAnyOf({Binary::Equal, Binary::NotEqual}) && (isScalar(other, 0) || isScalar(other, 1));
}

}  // namespace

void UseFacts::learnFrom(const Graph& graph) {
  learnFromSizes(*this, graph);
  const bool mayHaveMask = std::ranges::any_of(graph.inputs(), isInteger, &Value::dtype);
  for (const Node* node = graph.last(); node; node = node->previous()) {
    learnFromIndices(*this, *node);
    const auto known = limits.find(node->output());
    const std::optional<Range> limit = known != limits.end() ? std::optional(known->second) : std::nullopt;
    if (const std::optional<Range> before = limit ? limitBefore(*node, *limit) : std::nullopt)
      restrict(*this, node->input(), *before);
    for (size_t slot = 0; slot < node->inputs().size(); ++slot) {
      if (limit && keepsEveryElement(*node)) restrict(*this, node->input(slot), *limit);
      if (mayHaveMask && !node->input(slot)->constant() && testsOperand(*this, *node, slot))
        tested.insert(node->input(slot));
    }
  }
}

}  // namespace ferry
