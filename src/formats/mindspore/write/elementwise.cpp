// Ops on one element at a time.
#include <algorithm>
#include <array>
#include <numbers>

#include "formats/mindspore/write/spelling.h"
#include "ir/core_ops.h"
#include "ops/binary.h"
#include "ops/unary.h"

namespace ferry::mindspore {
namespace {

using fb::Function;
using fb::Kind;

template <class Member>
struct Row {
  Member member;
  Kind kind;
  Elements elements = floats;
  Function function = Function::None;
};

// Left out: Round takes halves away from zero in a vector's tail, Rsqrt keeps 12 bits, Reciprocal stops the run at a
// zero and Sqrt at a negative number, and Softplus saturates at 88.
constexpr auto unaryRows = std::to_array<Row<Unary::Kind>>({
    {Unary::Abs, Kind::Abs, numbers},
    {Unary::Neg, Kind::Neg, numbers},
    {Unary::Floor, Kind::Floor},
    {Unary::Ceil, Kind::Ceil},

    {Unary::Square, Kind::Square},
    {Unary::Exp, Kind::ExpFusion},
    {Unary::Log, Kind::Log},
    {Unary::Sin, Kind::Sin},
    {Unary::Cos, Kind::Sin},
    {Unary::Erf, Kind::Erf},
    {Unary::Not, Kind::LogicalNot, bools},
    {Unary::Tanh, Kind::Activation, floats | quantized, Function::Tanh},
    {Unary::Sigmoid, Kind::Activation, floats | quantized, Function::Sigmoid},
    {Unary::HardSigmoid, Kind::Activation, floats, Function::HardSigmoid},
    {Unary::Swish, Kind::Activation, floats, Function::Swish},
    {Unary::HardSwish, Kind::Activation, floats, Function::HardSwish},
    {Unary::Elu, Kind::Activation, floats, Function::Elu},
    {Unary::Gelu, Kind::Activation, floats, Function::Gelu},
    {Unary::GeluTanh, Kind::Activation, floats, Function::Gelu},
});

constexpr auto binaryRows = std::to_array<Row<Binary::Kind>>({
    {Binary::Add, Kind::AddFusion, numbers | quantized},
    {Binary::Sub, Kind::SubFusion, numbers | quantized},
    {Binary::Mul, Kind::MulFusion, numbers | quantized},
    {Binary::Div, Kind::DivFusion, numbers},
    {Binary::FloorDiv, Kind::FloorDiv, numbers},
    {Binary::FloorMod, Kind::FloorMod, integers},  // that of floats can be off by a whole divisor
    {Binary::TruncMod, Kind::Mod, numbers},
    {Binary::Pow, Kind::PowFusion},
    {Binary::Min, Kind::Minimum, numbers},
    {Binary::Max, Kind::Maximum, numbers},
    {Binary::SquaredDifference, Kind::SquaredDifference},
    {Binary::PRelu, Kind::PReLUFusion},
    {Binary::Equal, Kind::Equal, numbers},
    {Binary::NotEqual, Kind::NotEqual, numbers},
    {Binary::Less, Kind::Less, numbers},
    {Binary::LessEqual, Kind::LessEqual, numbers},
    {Binary::Greater, Kind::Greater, numbers},
    {Binary::GreaterEqual, Kind::GreaterEqual, numbers},
    {Binary::And, Kind::LogicalAnd, bools},
    {Binary::Or, Kind::LogicalOr, bools},
});

template <class Member, size_t Count>
const Row<Member>* rowOf(const std::array<Row<Member>, Count>& rows, Member member) {
  const auto row = std::ranges::find(rows, member, &Row<Member>::member);
  return row == rows.end() ? nullptr : &*row;
}

bool holdsOne(const Value* value) { return elementCount(value->shape()) == 1; }

bool runsAlongLastAxis(const Value* vector, const Value* x) {
  return vector->rank() > 0 && x->rank() > 0 && vector->dim(-1) == x->dim(-1) &&
         elementCount(vector->shape()) == x->dim(-1);
}

TensorIndex activate(Emitter& e, const Node& node, flatbuffers::Offset<fb::Activation> attributes) {
  return e.add({Kind::Activation, attributes}, {e.tensor(node.input())});
}

Verdict judgeUnary(const Node& node) {
  const auto* row = rowOf(unaryRows, node.as<Unary>()->kind);
  return row ? checkElements(node, row->elements) : missingOp();
}

TensorIndices emitUnary(Emitter& e, const Node& node) {
  const auto& row = *rowOf(unaryRows, node.as<Unary>()->kind);
  if (row.kind == Kind::Activation)
    return {activate(e, node,
                     fb::CreateActivation(e.out(), row.function, /*alpha=*/1, 0, 0, row.member == Unary::GeluTanh))};
  TensorIndex x = e.tensor(node.input());
  // The cosine kernel is a short series, and off by 0.002 near pi.
  if (row.member == Unary::Cos)
    x = e.add(Kind::AddFusion, {x, e.constant(Tensor::ofReals(DType::Float32, {}, {std::numbers::pi / 2}))});
  return {e.add(row.kind, {x})};
}

Verdict judgeClip(const Node& node) {
  const Clamp& range = node.as<Clip>()->range;
  if (node.input()->isQuantized())
    return functionOf(range) == Function::None ? refusal(Limit::Quantization, "on int8") : Verdict();
  const bool isRange = static_cast<float>(range.min) < static_cast<float>(range.max);
  return isFloat(node.input()->dtype()) && isRange ? Verdict() : missingOp();
}

TensorIndices emitClip(Emitter& e, const Node& node) {
  const Clamp& range = node.as<Clip>()->range;
  const Function named = functionOf(range);
  if (named != Function::None) return {activate(e, node, fb::CreateActivation(e.out(), named))};
  return {activate(e, node,
                   fb::CreateActivation(e.out(), Function::HardTanh, 0, static_cast<float>(range.min),
                                        static_cast<float>(range.max)))};
}

TensorIndices emitLeakyRelu(Emitter& e, const Node& node) {
  return {activate(
      e, node, fb::CreateActivation(e.out(), Function::LeakyRelu, static_cast<float>(node.as<LeakyRelu>()->slope)))};
}

// Sub and Div accept a fused activation and then ignore it, and so does the int8 Mul.
bool fusesActivation(const Node& node) {
  const Binary::Kind kind = node.as<Binary>()->kind;
  if (node.input()->isQuantized()) return kind == Binary::Add;
  return isFloat(node.input()->dtype()) && (kind == Binary::Add || kind == Binary::Mul);
}

Verdict checkBroadcast(const Node& node) {
  const Value* x = node.input(0);
  const Value* y = node.input(1);
  const bool isWhole = x->shape() == node.output()->shape();
  if (x->isQuantized() && x->shape() != y->shape() && !(isWhole && y->rank() == 1 && runsAlongLastAxis(y, x)))
    return refusal(Limit::Quantization, "on int8 operands of different shapes");
  switch (node.as<Binary>()->kind) {
    case Binary::Pow:
      return isWhole && (x->shape() == y->shape() || holdsOne(y)) ? Verdict()
                                                                  : refusal(Limit::Broadcast, "on different shapes");
    case Binary::PRelu:
      if (x->rank() != 4 || !isWhole || !y->constant() || holdsOne(y)) return missingOp();
      if (!x->type().isStatic()) return missingOp();  // it asks for the channels before shapes are known
      return runsAlongLastAxis(y, x) ? Verdict() : refusal(Limit::Axis, "with slopes along another axis than the last");
    default: return {};
  }
}

Verdict judgeBinary(const Node& node) {
  const Binary& op = *node.as<Binary>();
  const auto* row = rowOf(binaryRows, op.kind);
  if (!row) return missingOp();
  if (!op.activation.isNone() && !fusesActivation(node)) return refusal(Limit::Activation, "with an activation");
  if (Verdict verdict = checkActivation(op.activation)) return verdict;
  if (Verdict verdict = checkElements(node, row->elements)) return verdict;
  return checkBroadcast(node);
}

// Integer Div has no kernel. FloorDiv truncates, and works in float32 from four elements on. So it gets a dividend that
// leaves no remainder, and a second round for what float32 lost.
TensorIndex divideIntegers(Emitter& e, const Node& node) {
  const TensorIndex x = e.tensor(node.input(0));
  const TensorIndex y = e.tensor(node.input(1));
  const Kind remainder = node.as<Binary>()->kind == Binary::Div ? Kind::Mod : Kind::FloorMod;
  const TensorIndex multiple = e.add(Kind::SubFusion, {x, e.add(remainder, {x, y})});
  const TensorIndex quotient = e.add(Kind::FloorDiv, {multiple, y});
  if (provablyAtMost(elementCount(node.output()->shape()), 3)) return quotient;
  const TensorIndex lost = e.add(Kind::SubFusion, {multiple, e.add(Kind::MulFusion, {quotient, y})});
  return e.add(Kind::AddFusion, {quotient, e.add(Kind::FloorDiv, {lost, y})});
}

TensorIndices emitBinary(Emitter& e, const Node& node) {
  const Binary& op = *node.as<Binary>();
  if (node.input()->dtype() == DType::Int32 && (op.kind == Binary::Div || op.kind == Binary::FloorDiv))
    return {divideIntegers(e, node)};
  const Kind kind = rowOf(binaryRows, op.kind)->kind;
  if (op.activation.isNone()) return {e.add(kind, e.tensors(node.inputs()))};
  return {e.add({kind, fb::CreateFused(e.out(), functionOf(op.activation))}, e.tensors(node.inputs()))};
}

Verdict judgeSelect(const Node& node) {
  const auto isWhole = [&](const Value* value) { return value->shape() == node.output()->shape(); };
  const auto fits = [&](const Value* value) { return isWhole(value) || value->rank() == 0; };
  if (isWhole(node.input()) && std::ranges::all_of(node.inputs(), fits)) return {};
  return refusal(Limit::Broadcast, "on different shapes");
}

TensorIndices emitSelect(Emitter& e, const Node& node) { return {e.add(Kind::Where, e.tensors(node.inputs()))}; }

}  // namespace

std::vector<Spelling> elementwiseSpellings() {
  return {{&kindOf<Unary>, unchecked, highestRank, judgeUnary, emitUnary},
          {&kindOf<Clip>, floats | quantizedAlike, highestRank, judgeClip, emitClip},
          {&kindOf<LeakyRelu>, floats, highestRank, nullptr, emitLeakyRelu},
          {&kindOf<Binary>, unchecked, 7, judgeBinary, emitBinary},
          {&kindOf<Select>, numbers, highestRank, judgeSelect, emitSelect}};
}

}  // namespace ferry::mindspore
