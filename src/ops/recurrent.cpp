#include "ops/recurrent.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "ir/core_ops.h"
#include "ops/checks/layers.h"
#include "ops/formulas/scan.h"
#include "ops/linear.h"

namespace ferry {
namespace {

constexpr int64_t mostUnrolledSteps = 512;

enum Slot : uint8_t { X, Weights, RecurrentWeights, Bias, Lengths, Hidden, Cell, Peepholes };
constexpr std::array slots{&RecurrentOperands::x,    &RecurrentOperands::weights,  &RecurrentOperands::recurrentWeights,
                           &RecurrentOperands::bias, &RecurrentOperands::lengths,  &RecurrentOperands::hidden,
                           &RecurrentOperands::cell, &RecurrentOperands::peepholes};

int64_t functionCount(Recurrent::Kind kind) { return 3 - kind; }

Expr applied(Recurrent::Function function, const Expr& x, double alpha, double beta) {
  switch (function) {
    case Recurrent::Sigmoid: return x.unary(Unary::Sigmoid);
    case Recurrent::Tanh: return x.unary(Unary::Tanh);
    case Recurrent::Relu: return x.clip(Clamp::relu());
    case Recurrent::Affine: return x * alpha + beta;
    case Recurrent::LeakyRelu: return x.apply(LeakyRelu{alpha});
    case Recurrent::ThresholdedRelu: return x.binary(Binary::Greater, alpha).select(x, x.like(0));
    case Recurrent::ScaledTanh: return (x * beta).unary(Unary::Tanh) * alpha;
    case Recurrent::HardSigmoid: return (x * alpha + beta).clip({0, 1});
    case Recurrent::Elu: return x.clip(Clamp::relu()) + (x.clip({.max = 0}).unary(Unary::Exp) - 1) * alpha;
    case Recurrent::Softsign: return x / (x.unary(Unary::Abs) + 1);
    case Recurrent::Softplus: break;
  }
  return x.unary(Unary::Softplus);
}

// One direction of a layer. States and a step's projected input are [1, batch, ...].
class Pass {
 public:
  Pass(Builder& b, const Recurrent& op, const RecurrentOperands& operands, int64_t direction)
      : op_(op), direction_(direction), size_(operands.recurrentWeights->dim(2)) {
    const auto own = [&](Value* both) { return Expr(b, both).narrow(0, direction, 1); };
    const Dim width = size_ * op.gateCount();
    const Expr weights = own(operands.recurrentWeights).squeeze({0});
    Values projection{own(operands.weights).squeeze({0})};
    feedback_ = {weights};
    if (operands.bias) {
      const Expr bias = own(operands.bias).squeeze({0});
      const Expr first = bias.narrow(0, 0, width);
      const Expr second = bias.narrow(0, width, width);
      const bool staysApart = op.kind == Recurrent::Gru && op.linearBeforeReset;
      projection.push_back(staysApart ? first : first + second);
      if (staysApart) feedback_.push_back(second);
    }
    if (op.kind == Recurrent::Gru && !op.linearBeforeReset) {
      feedback_ = {weights.narrow(0, 0, size_ * 2)};
      candidateWeights_ = weights.narrow(0, size_ * 2, size_);
    }
    if (operands.peepholes) peepholes_ = own(operands.peepholes).unsqueeze({0});
    projected = Expr(b, operands.x).apply(Dense(), projection);

    const Shape state{1, operands.x->dim(1), size_};
    const auto start = [&](Value* given) { return given ? own(given) : filled(b, state, 0, operands.x->dtype()); };
    initial = {start(operands.hidden)};
    if (op.kind == Recurrent::Lstm) initial.push_back(start(operands.cell));
  }

  Values step(const Expr& input, const Values& states) const {
    const Expr hidden(input.builder(), states[0]);
    const Expr fed = hidden.apply(Dense(), feedback_);
    if (op_.kind == Recurrent::Lstm) return lstmStep(input + fed, {input.builder(), states[1]});
    return {op_.kind == Recurrent::Gru ? gruStep(input, fed, hidden) : activated(0, input + fed)};
  }

  Value* projected;
  Values initial;

 private:
  Expr gates(const Expr& all, int64_t first, int64_t count = 1) const {
    return all.narrow(2, size_ * first, size_ * count);
  }

  Expr activated(int64_t role, Expr x) const {
    if (role < 2) x = x.clip({-op_.clip, op_.clip});
    if (op_.functions.empty()) return x.unary(role == 0 && op_.kind != Recurrent::Rnn ? Unary::Sigmoid : Unary::Tanh);
    const int64_t i = (direction_ * functionCount(op_.kind)) + role;
    return applied(static_cast<Recurrent::Function>(op_.functions[i]), x, op_.alphas[i], op_.betas[i]);
  }

  Values lstmStep(const Expr& sums, const Expr& cell) const {
    const Expr opened = peepholes_ ? sums : activated(0, gates(sums, 0, 3));
    const auto gate = [&](int64_t index, const Expr& seen) {
      if (!peepholes_) return gates(opened, index);
      return activated(0, gates(sums, index) + seen * gates({sums.builder(), peepholes_}, index));
    };
    const Expr input = gate(0, cell);
    const Expr next = (op_.couplesGates ? 1 - input : gate(2, cell)) * cell + input * activated(1, gates(sums, 3));
    return {gate(1, next) * activated(2, next), next};
  }

  Expr gruStep(const Expr& input, const Expr& fed, const Expr& hidden) const {
    const Expr opened = activated(0, gates(input, 0, 2) + gates(fed, 0, 2));
    const Expr reset = gates(opened, 1);
    const Expr recalled =
        op_.linearBeforeReset ? reset * gates(fed, 2) : (reset * hidden).apply(Dense(), {candidateWeights_});
    const Expr candidate = activated(1, gates(input, 2) + recalled);
    return candidate + gates(opened, 0) * (hidden - candidate);
  }

  const Recurrent& op_;
  int64_t direction_;
  Dim size_;
  Values feedback_;
  Value* candidateWeights_ = nullptr;
  Value* peepholes_ = nullptr;
};

// Gives the last states, then every hidden state.
Values run(Builder& b, const Pass& pass, Value* lengths, Scan scan) {
  scan.rows = {pass.initial[0]->type().withShape({1, pass.projected->dim(1), pass.initial[0]->dim(2)})};
  if (lengths) lengths = Expr(b, lengths).unsqueeze({0, 2});
  Values results = addScan(b, scan, pass.initial, [&](Builder& inner, Value* index, const Values& states) {
    Values next = pass.step(rowAt(inner, pass.projected, index), states);
    next.push_back(next[0]);
    if (!lengths) return next;
    const Expr isWithin = Expr(inner, index).binary(Binary::Less, lengths);
    for (size_t i = 0; i < next.size(); ++i)
      next[i] = isWithin.select(next[i], i < states.size() ? states[i] : Expr(inner, next[i]).like(0));
    return next;
  });
  // A sequence without steps ends in zeros, not in its initial state.
  for (size_t i = 0; lengths && i < pass.initial.size(); ++i)
    results[i] = Expr(b, lengths).binary(Binary::Greater, 0.0).select(results[i], Expr(b, results[i]).like(0));
  return results;
}

void checkAttributes(const Recurrent& op) {
  const auto count = static_cast<size_t>(op.directionCount() * functionCount(op.kind));
  const auto isKnown = [](int64_t function) { return function >= 0 && function <= Recurrent::Softplus; };
  if (!op.functions.empty() && (op.functions.size() != count || op.alphas.size() != count || op.betas.size() != count ||
                                !std::ranges::all_of(op.functions, isKnown)))
    invalid("it needs ", count, " activation functions, each with its parameters");
  if (!(op.clip > 0)) invalid("its clip, ", op.clip, ", is not positive");
}

}  // namespace

Values Recurrent::addTo(Builder& b, const RecurrentOperands& operands) const {
  RecurrentOperands needed = operands;
  const std::optional<Shape> lengths = operands.x && operands.lengths ? knownSizes(operands.lengths) : std::nullopt;
  if (lengths && *lengths == Shape(lengths->size(), operands.x->dim(0))) needed.lengths = nullptr;

  Recurrent op = *this;
  op.present.clear();
  Values inputs;
  for (int64_t slot = 0; slot < std::ssize(slots); ++slot) {
    if (slot >= Bias && !(needed.*slots.at(slot))) continue;
    op.present.push_back(slot);
    inputs.push_back(needed.*slots.at(slot));
  }
  return b.addAll(op, inputs);
}

RecurrentOperands Recurrent::operandsOf(const Values& inputs) const {
  RecurrentOperands operands;
  for (size_t i = 0; i < inputs.size(); ++i) operands.*slots.at(present[i]) = inputs[i];
  return operands;
}

int64_t Recurrent::gateCount() const { return std::array{4, 3, 1}.at(kind); }

std::string_view Recurrent::label() const { return std::array{"LSTM", "GRU", "RNN"}.at(kind); }

void Recurrent::fields(Fields& field) {
  static constexpr std::array<std::string_view, 3> directions{"forward", "reverse", "both"};
  field("direction", direction, directions);
  field("functions", functions);
  field("alphas", alphas);
  field("betas", betas);
  field("clip", clip);
  field("couplesGates", couplesGates);
  field("linearBeforeReset", linearBeforeReset);
  field("present", present);
}

Types Recurrent::infer(Operands operands) const {
  checkAttributes(*this);
  if (present.size() != operands.size() || resolveAxes(present, kind == Lstm ? Peepholes + 1 : Cell) != present)
    invalid("it has inputs that it cannot use");
  const Type& x = operands[X];
  checkRank("input", x, 3);
  checkRank("recurrent weights", operands[RecurrentWeights], 3);
  const Dim size = operands[RecurrentWeights].dim(2);
  const Dim width = size * gateCount();
  const Dim directions = directionCount();
  const Shape state{directions, x.dim(1), size};
  const std::array<std::pair<std::string_view, Shape>, slots.size()> expected{{
      {"input", x.shape()},
      {"weights", {directions, width, x.dim(2)}},
      {"recurrent weights", {directions, width, size}},
      {"bias", {directions, width * 2}},
      {"lengths", {x.dim(1)}},
      {"initial state", state},
      {"initial cell state", state},
      {"peepholes", {directions, size * 3}},
  }};
  for (size_t i = 0; i < operands.size(); ++i) {
    const auto& [what, shape] = expected.at(present[i]);
    checkShape(what, operands[i], shape);
    if (present[i] != Lengths) checkFloats(Types{x, operands[i]}, 2, 2);
    if (present[i] == Lengths && operands[i].dtype() != DType::Int32) invalid("its lengths are not int32");
  }
  Types results(kind == Lstm ? 3 : 2, x.withShape(state));
  results[0] = x.withShape(joined({x.dim(0)}, state));
  return results;
}

Values Recurrent::stepByStep(Builder& b, const Values& inputs, int64_t mostUnrolled) const {
  const RecurrentOperands operands = operandsOf(inputs);
  std::vector<Values> parts(kind == Lstm ? 3 : 2);
  for (int64_t index = 0; index < directionCount(); ++index) {
    const Scan scan{operands.x->dim(0), direction == Direction::Reverse || index == 1, mostUnrolled};
    const Values results = run(b, Pass(b, *this, operands, index), operands.lengths, scan);
    parts[0].push_back(results.back());
    for (size_t i = 1; i < parts.size(); ++i) parts[i].push_back(results[i - 1]);
  }
  Values results{stack(b, parts[0], 1)};
  for (size_t i = 1; i < parts.size(); ++i) results.push_back(concat(b, parts[i], 0));
  return results;
}

Values Recurrent::decompose(Builder& b, const Values& inputs) const { return stepByStep(b, inputs, mostUnrolledSteps); }

std::vector<Op> recurrentOps() {
  const Ints required{X, Weights, RecurrentWeights};
  return {Recurrent{.kind = Recurrent::Lstm, .present = required},
          Recurrent{.kind = Recurrent::Gru, .present = required},
          Recurrent{.kind = Recurrent::Rnn, .present = required}};
}

}  // namespace ferry
