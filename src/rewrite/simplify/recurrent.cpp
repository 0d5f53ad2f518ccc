// Raises the loops in which Keras spells an LSTM or a GRU. Where a target lacks the layer, its decomposition still
// multiplies all inputs at once.
#include "ops/recurrent.h"

#include <algorithm>

#include "ir/core_ops.h"
#include "ops/formulas/expr.h"
#include "ops/linear.h"
#include "rewrite/analysis/sequence_loop.h"
#include "rewrite/analysis/values.h"
#include "rewrite/rule.h"

namespace ferry {
namespace {

// What a gate's function is applied to: input * weights + hidden * recurrentWeights + bias.
class Gate {
 public:
  Gate(Builder& b, const Value* input, const Value* hidden)
      : bias(filled(b, {hidden->dim(1)}, 0, hidden->element())), input_(input), hidden_(hidden) {}

  // Adds the columns of a value of the loop's body from `first` on, unless it is no such sum.
  bool add(const Value* value, const Dim& first = 0) {
    const Dim size = hidden_->dim(1);
    const auto rows = [&](const Value* all) {
      return Expr(bias.builder(), bias.builder().constant(*all->constant())).narrow(0, first, size);
    };
    const Node* node = value->producer();
    if (value->constant() && value->rank() == 1 && provablyAtMost(first + size, value->dim(0))) {
      bias = bias + rows(value);
      return true;
    }
    if (!node || value->rank() != 2 || !provablyAtMost(first + size, value->dim(1)) || ++steps_ > mostSteps)
      return false;
    if (node->op() == Binary{Binary::Add})
      return std::ranges::all_of(node->inputs(), [&](const Value* term) { return add(term, first); });
    if (const auto* slice = node->as<Slice>())
      return allEqual(slice->steps, 1) && slice->shape[0] == node->input()->dim(0) &&
             add(node->input(), first + slice->begin[1]);
    if (const auto* split = node->as<Split>())
      return split->axis == 1 && add(node->input(), first + startOfPart(value));
    if (node->op() != Dense() || !node->input(1)->constant() || node->input(1)->element() != hidden_->element())
      return false;
    Value*& matrix = node->input() == hidden_ ? recurrentWeights : weights;
    if (matrix || (node->input() != input_ && node->input() != hidden_)) return false;
    matrix = rows(node->input(1));
    return node->inputs().size() == 2 || add(node->input(2), first);
  }

  Value* weights = nullptr;
  Value* recurrentWeights = nullptr;
  Expr bias;

 private:
  static constexpr int mostSteps = 16;
  const Value* input_;
  const Value* hidden_;
  int steps_ = 0;
};

// One pass of the loop, as values of its body.
struct Cell {
  Recurrent::Kind kind;
  Values before;  // the hidden state, and an LSTM's cell state
  Values after;
  Values gates;  // in the op's order; a GRU's candidate has two, for the input and for the state
};

std::optional<Cell> cellEndingIn(const Graph& body, size_t variable) {
  const Capture input, output, forget, candidate, recalled, cell, nextCell, kept, hidden;
  const auto sigmoid = [](const Pattern& x) { return unary(Unary::Sigmoid, x); };
  const auto tanh = [](const Pattern& x) { return unary(Unary::Tanh, x); };
  const Pattern lstm = sigmoid(output) * tanh(as(nextCell, sigmoid(forget) * cell + sigmoid(input) * tanh(candidate)));
  const Pattern update = as(kept, sigmoid(input));
  const Pattern gru = update * hidden + (1.0 - update) * tanh(candidate + sigmoid(forget) * recalled);

  Value* before = body.inputs()[variable];
  Value* after = body.outputs()[variable];
  if (!after->producer() || !isFloat(before->dtype()) || before->rank() != 2) return std::nullopt;
  if (Match m(*after->producer()); m.search(lstm, [&] { return m[cell]->isInput(); }))
    return Cell{
        Recurrent::Lstm, {before, m[cell]}, {after, m[nextCell]}, {m[input], m[output], m[forget], m[candidate]}};
  if (Match m(*after->producer()); m.search(gru, [&] { return m[hidden] == before; }))
    return Cell{Recurrent::Gru, {before}, {after}, {m[input], m[forget], m[candidate], m[recalled]}};
  return std::nullopt;
}

// The weights and the bias; nothing else is set.
std::optional<RecurrentOperands> parametersOf(Builder& b, const Cell& cell, const Value* row) {
  Values weights;
  Values recurrentWeights;
  Values biases;
  for (size_t i = 0; i < cell.gates.size(); ++i) {
    Gate gate(b, row, cell.before[0]);
    const bool seesInput = cell.kind == Recurrent::Lstm || i != 3;
    const bool seesState = cell.kind == Recurrent::Lstm || i != 2;
    if (cell.gates[i]->type() != cell.before[0]->type() || !gate.add(cell.gates[i]) ||
        seesInput != (gate.weights != nullptr) || seesState != (gate.recurrentWeights != nullptr))
      return std::nullopt;
    if (seesInput) weights.push_back(gate.weights);
    if (seesState) recurrentWeights.push_back(gate.recurrentWeights);
    biases.push_back(gate.bias);
  }
  // All of the bias goes with the input, but for that under a GRU's reset gate.
  Value* none = filled(b, biases[0]->shape(), 0, biases[0]->element());
  biases.insert(biases.begin() + std::ssize(weights), cell.kind == Recurrent::Lstm ? 4 : 2, none);
  const auto oneDirection = [&](const Values& gates) { return concat(b, gates, 0).unsqueeze({0}); };
  return RecurrentOperands{.weights = oneDirection(weights),
                           .recurrentWeights = oneDirection(recurrentWeights),
                           .bias = oneDirection(biases)};
}

Rewritten raise(Builder& b, const Node& node, const SequenceLoop& loop, const Cell& cell) {
  const Graph& body = *node.subgraphs[1];
  std::optional<RecurrentOperands> operands = parametersOf(b, cell, loop.row);
  if (!operands || loop.sequence->rank() != 3) return {};
  operands->x = loop.sequence;
  const Dim steps = loop.sequence->dim(0);
  // Without steps the loop ends in whatever it began with. Runtimes end an LSTM in zeros, and may abort in a GRU.
  const auto endsAlike = [&](size_t variable) {
    return steps.lowerBound() > 0 || (cell.kind == Recurrent::Lstm && isZero(node.input(variable)));
  };
  for (size_t state = 0; state < cell.before.size(); ++state) {
    const size_t variable = inputSlotOf(cell.before[state]);
    if (variable >= node.outputs().size() || body.outputs()[variable] != cell.after[state] || !endsAlike(variable) ||
        cell.before[state]->dim(0) != loop.sequence->dim(1))
      return {};
    if (!isZero(node.input(variable)))
      (state == 0 ? operands->hidden : operands->cell) = Expr(b, node.input(variable)).unsqueeze({0});
  }

  const Values states =
      Recurrent{.kind = cell.kind, .linearBeforeReset = cell.kind == Recurrent::Gru}.addTo(b, *operands);
  Values results;
  for (size_t variable = 0; variable < node.outputs().size(); ++variable) {
    const size_t state = std::ranges::find(cell.before, body.inputs()[variable]) - cell.before.begin();
    if (state < cell.before.size())
      results.push_back(Expr(b, states[1 + state]).squeeze({0}));
    else if (loop.isCounter(variable))
      results.push_back(sizeScalar(b, steps, node.output(variable)->dtype()));
    else if (loop.collects(variable, cell.after[0]))
      results.push_back(Expr(b, states[0]).squeeze({1}));
    else if (isRowOf(body.outputs()[variable], cell.after[0]) && endsAlike(variable))
      results.push_back(states[1]);
    else
      return {};
  }
  return results;
}

Rewritten raiseLoop(const Match& m, Builder& b) {
  const std::optional<SequenceLoop> loop = SequenceLoop::of(m.root());
  for (size_t variable = 0; loop && variable < m.root().outputs().size(); ++variable)
    if (const auto cell = cellEndingIn(*m.root().subgraphs[1], variable)) return raise(b, m.root(), *loop, *cell);
  return {};
}

}  // namespace

std::vector<Simplification> recurrentSimplifications() { return {{"raise-recurrent-loop", op<While>(), raiseLoop}}; }

}  // namespace ferry
