#include "rewrite/ranges/ranges.h"

#include <algorithm>

#include "ir/core_ops.h"
#include "ops/binary.h"
#include "ops/conversion.h"
#include "rewrite/analysis/values.h"
#include "rewrite/ranges/op_ranges.h"

namespace ferry {
namespace {

// The first sweep knows nothing about a loop's variables, and each of the others starts from the one before. So every
// sweep is sound, and more of them would only sharpen the bounds within loops that are nested deeply.
constexpr int sweepsWithLoops = 3;

// Strides of flattened indices stay below this, and the primes of hashes lie above it.
constexpr double largestPlainFactor = 1e6;

bool hasLargeFactor(const Dim& dim) {
  return dim.isStatic() ? SizeRanges().of(dim).magnitude() > largestPlainFactor
                        : std::ranges::any_of(dim.operands(), hasLargeFactor);
}

bool hasLargeFactor(const Node& node, std::span<const Range> operands) {
  if (const auto* sizes = node.as<Sizes>())
    return std::ranges::any_of(sizes->elements, [](const Dim& size) { return hasLargeFactor(size); });
  const auto isLarge = [&](size_t slot) {
    return node.input(slot)->constant() && operands[slot].magnitude() > largestPlainFactor;
  };
  return node.op() == Binary{Binary::Mul} && (isLarge(0) || isLarge(1));
}

// However wide such an operand is, the result is no wider than the other one.
bool onlyCaps(const Op& op, const Range& operand) {
  return (op == Binary{Binary::Min} && operand.low >= 0) || (op == Binary{Binary::Max} && operand.high <= 0);
}

bool isPlainInteger(const Value* value) { return isInteger(value->dtype()) && !value->isQuantized(); }

// What a loop's body adds to the variable in each pass, if that is all that it does to it.
const Value* stepOf(const Node& loop, size_t variable) {
  const Graph& body = *loop.subgraphs[1];
  const Value* next = body.outputs()[variable];
  if (!isMadeBy(next, Binary{Binary::Add})) return nullptr;
  const Values& terms = next->producer()->inputs();
  if (terms[0] == body.inputs()[variable]) return terms[1];
  return terms[1] == body.inputs()[variable] ? terms[0] : nullptr;
}

}  // namespace

ValueRanges::ValueRanges(Graph& graph, Narrowing narrowing) : narrowing_(narrowing), sizes_(&graph) {
  for (const Graph* each : withSubgraphs(graph)) uses_.learnFrom(*each);
  sweep(graph);
  for (int done = 1; done < sweepsWithLoops && !variables_.empty(); ++done) {
    facts_.clear();
    sweep(graph);
  }
}

bool ValueRanges::fitsInt32(const Value* value) {
  const Facts& facts = factsOf(value);
  return facts.range.fits(DType::Int32) || (isOnTrust() && !facts.showsWidth);
}

Range ValueRanges::unwrapped(const Node& node) { return unwrappedRange(node, operandRanges(node), sizes_); }

void ValueRanges::carryOver(const Value* old, const Value* replacement) {
  if (isPlainInteger(old) && !replacement->constant()) record(replacement, factsOf(old));
}

// Without recursion, since a chain of nodes may be of any length.
const ValueRanges::Facts& ValueRanges::factsOf(const Value* value) {
  std::vector<const Value*> pending{value};
  while (!pending.empty()) {
    const Value* next = pending.back();
    const size_t count = pending.size();
    const bool isKnown = facts_.contains(next);
    if (!isKnown && next->producer() && followsOperands(*next->producer()))
      for (const Value* operand : next->producer()->inputs())
        if (!facts_.contains(operand)) pending.push_back(operand);
    if (pending.size() > count) continue;
    if (!isKnown) record(next, derive(next));
    pending.pop_back();
  }
  return facts_.at(value);
}

std::vector<Range> ValueRanges::operandRanges(const Node& node) {
  std::vector<Range> ranges(node.inputs().size());
  if (followsOperands(node)) std::ranges::transform(node.inputs(), ranges.begin(), [&](Value* x) { return of(x); });
  return ranges;
}

ValueRanges::Facts ValueRanges::derive(const Value* value) {
  if (value->constant()) return {rangeOfConstant(*value->constant()), /*showsWidth=*/isPlainInteger(value)};
  if (value->isInput())
    return {.range = value->isQuantized() ? Range() : Range::of(value->dtype()),
            .isMask = isPlainInteger(value) && uses_.tested.contains(value)};

  const Node& node = *value->producer();
  const std::vector<Range> operands = operandRanges(node);
  const auto result = static_cast<size_t>(std::ranges::find(node.outputs(), value) - node.outputs().begin());
  Facts facts{resultRange(node, result, operands, sizes_), hasLargeFactor(node, operands)};
  if (!isPlainInteger(value) || !followsOperands(node)) return facts;
  facts.isMask = node.op().traits().onlyMoves || node.is<Cast>();
  for (size_t slot = 0; slot < operands.size(); ++slot) {
    if (!node.op().holdsData(slot)) continue;
    const bool isCap = node.input(slot)->constant() && onlyCaps(node.op(), operands[slot]);
    facts.showsWidth |= showsWidth(node.input(slot)) && !isCap;
    facts.isMask &= isMask(node.input(slot)) || operands[slot].isWithin({0, 1});
  }
  return facts;
}

void ValueRanges::record(const Value* value, Facts facts) {
  if (const auto limit = uses_.limits.find(value); limit != uses_.limits.end())
    facts.range = clamped(facts.range, limit->second);
  facts.showsWidth = (facts.showsWidth || value->dtype() == DType::UInt32) && !facts.range.fits(DType::Int32);
  facts_.insert_or_assign(value, facts);
}

void ValueRanges::sweep(const Graph& graph) {
  for (const Node* node : graph.nodes()) {
    if (node->is<If>()) sweepBranches(*node);
    if (node->is<While>()) sweepLoop(*node);
    if (const auto* read = node->as<ReadSizes>())
      for (const Dim& symbol : read->symbols)
        if (symbol.lowerBound() < 0) sizes_.bind(symbol, of(node->input()));
    for (const Value* result : node->outputs())
      if (isPlainInteger(result) && byteSize(result->dtype()) == 8) factsOf(result);
  }
}

void ValueRanges::sweepBranches(const Node& node) {
  for (const auto& branch : node.subgraphs) {
    for (size_t slot = 0; slot < branch->inputs().size(); ++slot) passIn(node.input(slot + 1), branch->inputs()[slot]);
    sweep(*branch);
  }
  for (size_t i = 0; i < node.outputs().size(); ++i)
    if (isPlainInteger(node.output(i)))
      record(node.output(i), eitherOf(node.subgraphs[0]->outputs()[i], node.subgraphs[1]->outputs()[i]));
}

void ValueRanges::sweepLoop(const Node& node) {
  const size_t variableCount = node.outputs().size();
  for (const auto& part : node.subgraphs) {
    for (size_t slot = 0; slot < part->inputs().size(); ++slot) {
      if (slot >= variableCount)
        passIn(node.input(slot), part->inputs()[slot]);
      else if (const auto known = variables_.find(node.output(slot)); known != variables_.end())
        record(part->inputs()[slot], known->second);
    }
    sweep(*part);
  }
  const double passes = mostPasses(node);
  for (size_t i = 0; i < variableCount; ++i) {
    if (!isPlainInteger(node.output(i))) continue;
    Facts facts = eitherOf(node.input(i), node.subgraphs[1]->outputs()[i]);
    if (const Value* step = stepOf(node, i)) {
      const Range counted = of(node.input(i)) + of(step) * Range{0, passes};
      if (counted.fits(node.output(i)->dtype())) facts.range = clamped(facts.range, counted);
    }
    variables_.insert_or_assign(node.output(i), facts);
    record(node.output(i), facts);
  }
}

void ValueRanges::passIn(const Value* outer, const Value* inner) {
  if (!isPlainInteger(outer)) return;
  Facts facts = factsOf(outer);
  facts.isMask |= uses_.tested.contains(inner);
  record(inner, facts);
}

ValueRanges::Facts ValueRanges::eitherOf(const Value* a, const Value* b) {
  return {hull(of(a), of(b)), showsWidth(a) || showsWidth(b)};
}

// From a condition that is, or has as a part, `counter < bound`.
double ValueRanges::mostPasses(const Node& loop) {
  double passes = largestCount;
  std::vector<const Value*> parts{loop.subgraphs[0]->outputs()[0]};
  std::unordered_set<const Value*> seen;
  while (!parts.empty()) {
    const Value* part = parts.back();
    parts.pop_back();
    if (!seen.insert(part).second) continue;
    if (isMadeBy(part, Binary{Binary::And})) parts.append_range(part->producer()->inputs());
    if (!isMadeBy(part, Binary{Binary::Less})) continue;
    const Node& test = *part->producer();
    const size_t counter = inputSlotOf(test.input(0));
    const Value* step =
        counter < loop.outputs().size() && isPlainInteger(test.input(0)) ? stepOf(loop, counter) : nullptr;
    if (!step || of(step).low < 1 || !(of(test.input(1)) + of(step)).fits(step->dtype())) continue;
    passes = std::clamp((of(test.input(1)) - of(loop.input(counter))).high, 0.0, passes);
  }
  return passes;
}

}  // namespace ferry
