#include "rewrite/analysis/lower_bounds.h"

#include <algorithm>

#include "ir/core_ops.h"
#include "ops/assembly.h"
#include "ops/binary.h"
#include "ops/pooling.h"
#include "ops/unary.h"
#include "rewrite/analysis/values.h"

namespace ferry {
namespace {

constexpr double unknown = -Clamp::unbounded;
// GELU, swish and their kin dip below zero, but not this far.
constexpr double belowEveryDip = -1;

double lowestResultOf(Unary::Kind kind) {
  using enum Unary::Kind;
  if (contains({Abs, Square, Sqrt, Rsqrt, Exp, Sigmoid, HardSigmoid, Softplus}, kind)) return 0;
  return contains({Sign, Sin, Cos, Tanh, Erf, Elu, Swish, HardSwish, Mish, Gelu, GeluTanh}, kind) ? belowEveryDip : unknown;
}

bool isSwishInParts(const Node& node) {
  const auto gates = [](const Value* gate, const Value* x) {
    return isMadeBy(gate, Unary{Unary::Sigmoid}) && gate->producer()->input() == x;
  };
  return node.op() == Binary{Binary::Mul} && (gates(node.input(0), node.input(1)) || gates(node.input(1), node.input(0)));
}

class Search {
 public:
  double boundOf(const Value* value) {
    if (const Constant* constant = weightsOf(value)) return constant->uniformValue().value_or(unknown);
    const Node* node = value->producer();
    double bound = node && --budget_ >= 0 ? boundOfResult(*node) : unknown;
    if (node) bound = std::max(bound, activationOf(node->op()).value_or(Clamp()).min);
    if (!value->element().isPerTensor()) return bound;
    // Rounding may go below the bound, but keeps zero as it is.
    const Quantization& parameters = *value->element().quantization;
    const double lowestCode = (lowestOf(value->dtype()) - static_cast<double>(parameters.zeroPoints[0])) * parameters.scales[0];
    return bound >= 0 ? 0 : lowestCode;
  }

 private:
  double boundOfResult(const Node& node) {
    if (const auto* unary = node.as<Unary>()) return lowestResultOf(unary->kind);
    if (const auto* clip = node.as<Clip>()) return clip->range.min;
    if (const auto* binary = node.as<Binary>()) return boundOfBinary(binary->kind, node);
    // An average may count zeros as padding.
    if (node.is<Pool>()) return std::min(boundOf(node.input()), 0.0);
    if (node.op().kind().moves == 1 || node.is<Dequantize>()) return boundOf(node.input());
    if (!node.is<Concat>() && !node.is<Pad>()) return unknown;
    double lowest = Clamp::unbounded;
    for (const Value* input : node.inputs()) lowest = std::min(lowest, boundOf(input));
    return lowest;
  }

  double boundOfBinary(Binary::Kind kind, const Node& node) {
    if (isSwishInParts(node)) return belowEveryDip;
    if (!contains({Binary::Add, Binary::Min, Binary::Max}, kind) || !isFloat(node.output()->dtype())) return unknown;
    const double x = boundOf(node.input(0));
    const double y = boundOf(node.input(1));
    if (kind == Binary::Add) return x == unknown || y == unknown ? unknown : x + y;
    return kind == Binary::Min ? std::min(x, y) : std::max(x, y);
  }

  int budget_ = 256;  // of nodes to look at, since paths may fork and join again
};

}  // namespace

double lowerBoundOf(const Value* value) { return Search().boundOf(value); }

}  // namespace ferry
