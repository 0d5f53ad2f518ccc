#include <algorithm>

#include "ir/core_ops.h"
#include "ops/conversion.h"
#include "ops/indexing.h"
#include "passes/narrow/context.h"
#include "passes/narrow/integer_forms.h"
#include "rewrite/lower/wide_integers.h"
#include "rewrite/ranges/narrowing.h"

namespace ferry {
namespace {

using enum DType;

bool isInt64(const Value* value) { return value->element() == Int64; }

bool lacksArithmetic(const NarrowingContext& context) {
  const Verdict verdict = context.probe(Binary{Binary::Mul}, Int64);
  return verdict && verdict->severity == Severity::Required;
}

class IntegerNarrower {
 public:
  explicit IntegerNarrower(const NarrowingContext& context)
      : context_(context),
        ranges_(context.ranges),
        isScarce_(context.probe(Binary{Binary::Min}, Int64).has_value()),
        forms_(context.ranges, lacksArithmetic(context)) {}

  void run(Graph& graph) {
    for (Node* node : graph.nodes()) visit(*node);
    for (const Node* node : graph.nodes())
      for (Value* result : node->outputs())
        if (forms_.has(result)) moveAnchors(result, {forms_.at(result).low, forms_.at(result).estimate.value});
  }

 private:
  void visit(Node& node) {
    if (node.is<ReadSizes>() || node.is<OneHot>()) saturateOperand(node);
    if (isRefusedCastOfFloat(node)) {
      Builder b(node);
      return forms_.deriveFromFloat(b, node);
    }
    const Values data = dataOf(node);
    if (data.empty() || !std::ranges::all_of(data, isInt64) || node.op().kind().seesQuantization ||
        node.is<ReadSizes>())
      return;
    const bool lacksOperand = std::ranges::any_of(data, [&](const Value* value) { return forms_.has(value); });
    if (!lacksOperand && (isExactInInt32(node, ranges_) || !context_.refusesType(node, isScarce_))) return;

    Builder b(node);
    const bool givesInt64 = std::ranges::all_of(node.outputs(), isInt64);
    if (givesInt64) forms_.derive(b, node);
    const Values results = givesInt64 ? fittingResults(b, node) : Values{otherResult(b, node)};
    if (!std::ranges::contains(results, nullptr)) return context_.replace(node, results, "bypass-int64");
    if (forms_.hasHalves(data) && !(givesInt64 && forms_.hasHalves(node.outputs())))
      for (Node* part : context_.expand(node, [&](Builder& inner) { return inSimplerOps(inner, node); })) visit(*part);
  }

  // One whose results fit is left to the legaliser.
  bool isRefusedCastOfFloat(const Node& node) {
    return node.is<Cast>() && isInt64(node.output()) && isCastOfFloat(node.output()) &&
           !ranges_.fitsInt32(node.output()) && context_.refusesType(node, /*isScarce=*/false) &&
           !context_.probe(Cast{Int32}, Float32);
  }

  // Sizes are read saturated, and OneHot treats all indices beyond its depth alike.
  void saturateOperand(Node& node) {
    Value* operand = node.input();
    const bool isWidened = operand->producedBy<Cast>() && operand->producer()->input()->element() == Int32;
    if (!isInt64(operand) || isWidened || (!forms_.has(operand) && !isScarce_)) return;
    if (node.is<OneHot>() ? ranges_.fitsInt32(operand) : context_.target.sizeType() == Int64) return;
    Builder b(node);
    if (Value* saturated = forms_.saturated(b, operand))
      node.graph().setOperand({&node, 0}, Expr(b, saturated).cast(Int64));
  }

  Values fittingResults(Builder& b, const Node& node) {
    Values results;
    for (Value* result : node.outputs()) {
      Value* narrow = ranges_.fitsInt32(result) ? forms_.int32(b, result) : nullptr;
      results.push_back(narrow ? static_cast<Value*>(Expr(b, narrow).cast(Int64)) : nullptr);
    }
    return results;
  }

  Value* otherResult(Builder& b, const Node& node) {
    if (node.is<Binary>()) return comparison(b, node);
    if (!node.is<Cast>() || node.output()->dtype() == Float64 || node.output()->dtype() == UInt64) return nullptr;
    const DType to = node.output()->dtype();
    Value* form = isInteger(to) ? forms_.low(b, node.input()) : forms_.float32(b, node.input());
    return form ? static_cast<Value*>(Expr(b, form).cast(to)) : nullptr;
  }

  // Against a small number, a large one may be rounded or saturated.
  Value* comparison(Builder& b, const Node& node) {
    const double smaller = std::min(ranges_.of(node.input(0)).magnitude(), ranges_.of(node.input(1)).magnitude());
    Values results;
    if (smaller <= largestSharpFloat) results = applyToForms(b, node, [&](Value* x) { return forms_.float32(b, x); });
    if (results.empty() && smaller < INT32_MAX)
      results = applyToForms(b, node, [&](Value* x) { return forms_.saturated(b, x); });
    if (!results.empty()) return results[0];
    if (!forms_.hasHalves(node.inputs())) return nullptr;
    const std::vector<Halves> condition = computeInHalves(b, node, [&](Value* x) { return forms_.halves(b, x); });
    return condition.empty() ? nullptr : static_cast<Value*>(condition[0].low);
  }

  Values inSimplerOps(Builder& b, const Node& node) {
    const Values quotient = divideByEstimates(b, node, ranges_);
    return quotient.empty() ? node.op().decompose(b, node.inputs()) : quotient;
  }

  const NarrowingContext& context_;
  ValueRanges& ranges_;
  bool isScarce_;
  IntegerForms forms_;
};

}  // namespace

void narrowIntegers(Graph& graph, const NarrowingContext& context) { IntegerNarrower(context).run(graph); }

}  // namespace ferry
