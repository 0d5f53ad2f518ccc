#include "rewrite/analysis/magnitude.h"

#include <algorithm>
#include <cmath>

#include "ops/binary.h"
#include "ops/conversion.h"
#include "ops/reduction.h"

namespace ferry {
namespace {

constexpr int mostLookBack = 6;
// Strides of flattened indices stay below this, and the primes of hashes lie above it.
constexpr double largestPlainFactor = 1e6;

bool passesElementsOn(const Node& node) {
  return (node.is<Cast>() || node.op().kind().moves == 1) && !isFloat(node.input()->dtype()) &&
         !node.input()->isQuantized();
}

double boundOf(const Value* value, int lookBack) {
  if (value->constant()) {
    // Two's complement reaches one further below zero than above.
    double largest = 0;
    for (const double element : value->constant()->reals()) largest = std::max({largest, element, -element - 1});
    return largest;
  }
  const double ofType = highestOf(value->dtype());
  const Node* node = value->producer();
  if (!node || lookBack == 0) return ofType;
  if (passesElementsOn(*node)) {
    const bool mayWrap = isUnsigned(value->dtype()) && lowestOf(node->input()->dtype()) < 0;
    return mayWrap ? ofType : std::min(ofType, boundOf(node->input(), lookBack - 1));
  }
  const auto* binary = node->as<Binary>();
  if (!binary || !binary->isAnyOf({Binary::Add, Binary::Sub}) || isUnsigned(value->dtype())) return ofType;
  return std::min(ofType, boundOf(node->input(0), lookBack - 1) + boundOf(node->input(1), lookBack - 1) + 1);
}

bool multipliesWidely(const Op& op, const Values& operands) {
  const auto* binary = op.as<Binary>();
  if (!binary || binary->kind != Binary::Mul) return false;
  const auto isLarge = [](const Value* factor) {
    return factor->constant() && magnitudeOf(factor) > largestPlainFactor;
  };
  return std::ranges::any_of(operands, isLarge) &&
         magnitudeOf(operands[0]) * magnitudeOf(operands[1]) > highestOf(DType::Int32);
}

bool isWide(const Value* value, int lookBack);

bool givesWide(const Op& op, const Values& operands, int lookBack) {
  // As when seconds become nanoseconds.
  if (const Node* before = op.as<Cast>() ? operands[0]->producer() : nullptr; before && isFloat(operands[0]->dtype()))
    return multipliesWidely(before->op(), before->inputs());
  for (size_t slot = 0; slot < operands.size(); ++slot)
    if (op.holdsData(slot) && isWide(operands[slot], lookBack)) return true;
  return multipliesWidely(op, operands);
}

// A remainder or a mask is no larger than its second operand.
bool isCutDown(const Node& node) {
  const auto* binary = node.as<Binary>();
  return binary && contains({Binary::FloorMod, Binary::TruncMod, Binary::BitAnd, Binary::Min}, binary->kind) &&
         magnitudeOf(node.input(1)) <= highestOf(DType::Int32);
}

bool isWide(const Value* value, int lookBack) {
  if (!isInteger(value->dtype()) || highestOf(value->dtype()) <= highestOf(DType::Int32)) return false;
  if (value->constant() || value->dtype() == DType::UInt32) return magnitudeOf(value) > highestOf(DType::Int32);
  const Node* node = value->producer();
  return node && lookBack > 0 && !node->is<ArgReduce>() && !isCutDown(*node) &&
         givesWide(node->op(), node->inputs(), lookBack - 1);
}

}  // namespace

double magnitudeOf(const Value* value) { return boundOf(value, mostLookBack); }
bool needs64Bits(const Value* value) { return isWide(value, mostLookBack); }
bool needs64Bits(const Op& op, const Values& operands) { return givesWide(op, operands, mostLookBack); }

}  // namespace ferry
