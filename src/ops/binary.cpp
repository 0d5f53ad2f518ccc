#include "ops/binary.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "ops/checks/operands.h"
#include "ops/kernels/elementwise_kernel.h"

namespace ferry {
namespace {

constexpr std::array labels{"Add",
                            "Sub",
                            "Mul",
                            "Div",
                            "FloorDiv",
                            "FloorMod",
                            "TruncMod",
                            "Pow",
                            "Min",
                            "Max",
                            "SquaredDifference",
                            "PRelu",
                            "Atan2",
                            "Equal",
                            "NotEqual",
                            "Less",
                            "LessEqual",
                            "Greater",
                            "GreaterEqual",
                            "And",
                            "Or",
                            "Xor",
                            "BitAnd",
                            "BitOr",
                            "BitXor",
                            "ShiftLeft",
                            "ShiftRight"};
static_assert(labels.size() == Binary::ShiftRight + 1);

// The elements of each input, repeated to fill the shape that they all broadcast to.
std::vector<Shape> broadcastElements(SizeTensors inputs) {
  Shape shape;
  for (const SizeTensor& input : inputs) shape = broadcastShapes(shape, shapeOf(input.shape));
  std::vector<Shape> lists;
  for (const SizeTensor& input : inputs) {
    const Tensor positions = Tensor::ofInts(DType::Int64, input.shape, sequence(0, std::ssize(input.elements)));
    lists.push_back(permuted(input.elements, broadcastTo(positions, fixedSizes(shape)).ints()));
  }
  return lists;
}

Dim truncDiv(const Dim& x, const Dim& y) {
  const Dim sign = 1 - 2 * less(y, 0);
  const Dim divisor = max(y, -y);
  return floorDiv(x + less(x, 0) * (divisor - 1), divisor) * sign;
}

std::optional<Dim> combineSizes(Binary::Kind kind, const Dim& x, const Dim& y) {
  if (y == 0 && Binary{kind}.isAnyOf({Binary::Div, Binary::FloorDiv, Binary::FloorMod, Binary::TruncMod}))
    return std::nullopt;
  switch (kind) {
    case Binary::Add: return x + y;
    case Binary::Sub: return x - y;
    case Binary::Mul:
    case Binary::And: return x * y;
    case Binary::Div: return truncDiv(x, y);
    case Binary::FloorDiv: return floorDiv(x, y);
    case Binary::FloorMod: return floorMod(x, y);
    case Binary::TruncMod: return x - truncDiv(x, y) * y;
    case Binary::Min: return min(x, y);
    case Binary::Max: return max(x, y);
    case Binary::Equal: return equal(x, y);
    case Binary::NotEqual:
    case Binary::Xor: return 1 - equal(x, y);
    case Binary::Less: return less(x, y);
    case Binary::LessEqual: return 1 - less(y, x);
    case Binary::Greater: return less(y, x);
    case Binary::GreaterEqual: return 1 - less(x, y);
    case Binary::Or: return x + y - x * y;
    default: return std::nullopt;
  }
}

}  // namespace

bool Binary::isCommutative() const {
  return contains({Add, Mul, Min, Max, SquaredDifference, Equal, NotEqual, And, Or, Xor, BitAnd, BitOr, BitXor}, kind);
}

std::string_view Binary::label() const { return labels.at(kind); }

bool Binary::isAnyOf(std::initializer_list<Kind> kinds) const { return std::ranges::contains(kinds, kind); }

Type Binary::infer(Operands operands) const {
  requireCount(operands, 2);
  const Type& x = operands[0];
  requireSameElement(x, operands[1]);
  if (isAnyOf({BitAnd, BitOr, BitXor, ShiftLeft, ShiftRight}))
    requireIntegers(x);
  else if (isAnyOf({And, Or, Xor}))
    requireBools(x);
  else if (kind == Atan2)
    requireFloats(x);
  else if (!isComparison() || x.dtype() != DType::Bool)
    requireNumbers(x);
  const Element element = isComparison() ? DType::Bool : x.element;
  if (element == DType::Bool && !activation.isNone()) invalid("a condition cannot have an activation");
  return broadcastType(operands, element);
}

void Binary::evaluate(Tensors inputs, Results results) const {
  combineTensors(kind, inputs[0], inputs[1], results[0]);
  results[0] = clipped(results[0], activation);
}

std::optional<Shape> Binary::evaluateSizes(SizeTensors inputs) const {
  if (!activation.isNone()) return std::nullopt;
  const std::vector<Shape> lists = broadcastElements(inputs);
  Shape elements;
  for (size_t i = 0; i < lists[0].size(); ++i) {
    const std::optional<Dim> element = combineSizes(kind, lists[0][i], lists[1][i]);
    if (!element) return std::nullopt;
    elements.push_back(*element);
  }
  return elements;
}

Type Select::infer(Operands operands) const {
  requireCount(operands, 3);
  requireBools(operands[0]);
  requireSameElement(operands[1], operands[2]);
  return broadcastType(operands, operands[1].element);
}

void Select::evaluate(Tensors inputs, Results results) const {
  const Tensor& result = results[0];
  const Tensor conditions = broadcastTo(inputs[0], result.shape());
  const std::array sources{broadcastTo(inputs[2], result.shape()), broadcastTo(inputs[1], result.shape())};
  const auto size = static_cast<size_t>(byteSize(result.dtype()));
  size_t at = 0;
  for (const uint8_t condition : conditions.as<uint8_t>()) {
    std::copy_n(sources[condition != 0].as<std::byte>().data() + at, size, result.as<std::byte>().data() + at);
    at += size;
  }
}

std::optional<Shape> Select::evaluateSizes(SizeTensors inputs) const {
  const std::vector<Shape> lists = broadcastElements(inputs);
  Shape elements;
  for (size_t i = 0; i < lists[0].size(); ++i) elements.push_back(choose(lists[0][i], lists[1][i], lists[2][i]));
  return elements;
}

std::vector<Op> binaryOps() {
  std::vector<Op> ops{Select()};
  for (size_t kind = 0; kind < labels.size(); ++kind) ops.emplace_back(Binary{static_cast<Binary::Kind>(kind)});
  return ops;
}

}  // namespace ferry
