#include "passes/quantize/norms.h"

#include <algorithm>

#include "ops/formulas/expr.h"
#include "ops/linear.h"
#include "rewrite/analysis/values.h"

namespace ferry {
namespace {

// The sum of squares as a MatMul, which accumulates in wide integers. Squares that were quantized one by one would
// round to zero beside an outlier's.
Expr reducedSquares(const Expr& x, const Reduce& reduce, const Shape& result) {
  const Dim count = elementCount(permuted(x->shape(), reduce.axes));
  if (reduce.axes != sequence(x->rank() - std::ssize(reduce.axes), x->rank()) || !count.isStatic())
    return (x * x).apply(reduce);
  const Expr rows = x.reshape({elementCount(result), 1, count});
  const Expr sums = rows.apply(MatMul{.transposeB = true}, {rows}).reshape(result);
  return reduce.kind == Reduce::Mean ? sums * (1.0 / static_cast<double>(count.value())) : sums;
}

bool addsUpSquares(const Node& node) {
  return node.is<Reduce>() && isMadeBy(node.input(), Unary{Unary::Square}) &&
         contains({Reduce::Mean, Reduce::Sum}, node.as<Reduce>()->kind);
}

double largestOf(const Value* value, const Calibration& calibration) {
  return calibration.histograms[value->id()].bestRange({}, false).max;
}

}  // namespace

NormStatistics::NormStatistics(Graph& graph, const NodeFilter& isInNorm) {
  constexpr float usualGrowth = 2;
  const auto isKnown = [&](const Value* value) { return value->constant() || isStatistic(value); };
  for (Node* node : graph.nodes()) {
    const bool startsThem = addsUpSquares(*node);
    if (!isInNorm(*node) || !(startsThem || std::ranges::all_of(node->inputs(), isKnown))) continue;
    growths_.resize(graph.nodeCount());
    growths_[node->id()] = usualGrowth;
    if (!startsThem && node->op() != Unary{Unary::Rsqrt}) continue;

    const size_t firstNew = graph.valueCount();
    Builder b(*node);
    const Expr x(b, (startsThem ? node->input()->producer() : node)->input());
    Value* result = nullptr;
    if (startsThem) {
      result = reducedSquares(x, *node->as<Reduce>(), node->output()->shape());
    } else {
      // The int16 Rsqrt interpolates in a table, which is coarse near zero. A second one corrects it: x * guess^2 is
      // near 1, where the table is accurate.
      const Expr guess = x.unary(Unary::Rsqrt);
      const Expr remainder = x * guess * guess;
      const Expr correction = remainder.unary(Unary::Rsqrt);
      result = guess * correction;
      growths_.resize(graph.nodeCount(), usualGrowth);
      constexpr float guessError = 4;  // the most that the first Rsqrt is off by, as a factor
      growths_[remainder->producer()->id()] = guessError * guessError;
      growths_[correction->producer()->id()] = guessError;
      growths_[result->producer()->id()] = guessError;
    }
    respellings_.emplace_back(node->op(), x, result);
    growths_.resize(graph.nodeCount(), usualGrowth);
    graph.replace(node->output(), result, firstNew);
    graph.eraseIfDead(node);
  }
}

bool NormStatistics::isStatistic(const Value* value) const {
  const Node* node = value->producer();
  return node && node->id() < growths_.size() && growths_[node->id()] > 0;
}

bool NormStatistics::includes(const Node& node) const {
  return isStatistic(node.output()) ||
         std::ranges::any_of(node.inputs(), [&](const Value* x) { return isStatistic(x); });
}

bool NormStatistics::fitSixteenBits(const Calibration& calibration) const {
  constexpr double mostSpread = 2048;  // of the variances: it leaves the smallest four steps, after the headroom
  return !respellings_.empty() && std::ranges::all_of(respellings_, [&](const Respelling& each) {
    if (each.op.as<Reduce>()) return true;
    const double largestFactor = largestOf(each.result, calibration);  // 1 / sqrt(the smallest variance)
    return largestOf(each.operand, calibration) * largestFactor * largestFactor <= mostSpread;
  });
}

void NormStatistics::widen(const Graph& graph, Calibration& calibration) const {
  for (const Node* node : graph.nodes()) {
    if (!isStatistic(node->output())) continue;
    const float reach = growths_[node->id()] * static_cast<float>(largestOf(node->output(), calibration));
    calibration.histograms[node->output()->id()].add(std::span(&reach, 1));
  }
}

void NormStatistics::restoreFloats() const {
  for (const auto& [op, operand, result] : respellings_) {
    Node* node = result->producer();
    if (node->isErased()) continue;
    const size_t firstNew = node->graph().valueCount();
    Builder b(*node);
    const Expr x(b, operand->current());
    node->graph().replace(result, (op.as<Reduce>() ? x.unary(Unary::Square) : x).apply(op), firstNew);
    node->graph().eraseIfDead(node);
  }
}

bool runsWideNorms(const Target& target) {
  const Type type(symmetricElement(DType::Int16, 1), {1});
  Graph trial;
  return !target.fusesQuantization() &&
         !target.verdictOn(*trial.addNode(Unary{Unary::Rsqrt}, {trial.addInput(type)}, {}, {type}, nullptr));
}

}  // namespace ferry
