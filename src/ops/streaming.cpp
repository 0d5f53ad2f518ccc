#include "ops/streaming.h"

#include "base/error.h"
#include "ops/checks/layers.h"
#include "ops/formulas/scan.h"
#include "ops/linear.h"
#include "ops/normalization.h"

namespace ferry {
namespace {

enum Gate : uint8_t { Input, Forget, Candidate, Output };

constexpr size_t leadingOperands = 3;
constexpr int64_t mostUnrolledSteps = 64;
constexpr double normEpsilon = 1e-8;

size_t peepholeOf(Gate gate) { return FusedLstm::Peepholes + (gate == Output ? 2 : gate); }

// One step for all gates at once: their weights are joined, in the order of Gate.
class LstmCell {
 public:
  LstmCell(Builder& b, const FusedLstm& op, const Values& inputs)
      : op_(op), weights_(op.weightsAmong(inputs)), first_(weights_[FusedLstm::InputWeights] ? Input : Forget) {
    const auto all = [&](size_t group) -> Value* {
      return concat(b, Values(&weights_[group + first_], &weights_[group + Output] + 1), 0);
    };
    recurrent_ = all(FusedLstm::RecurrentWeights);
    projection = {all(FusedLstm::InputWeights)};
    if (!weights_[size_t{FusedLstm::NormScales} + Forget]) projection.push_back(all(FusedLstm::Biases));
  }

  // Gives the next hidden and cell states.
  Values step(const Expr& projected, const Expr& hidden, const Expr& cell) const {
    const bool isDiagonal = recurrent_->rank() == 1;
    const Expr sums = projected + (isDiagonal ? hidden.apply(Tile{{1, 4 - first_}}).binary(Binary::Mul, recurrent_)
                                              : hidden.apply(Dense(), {recurrent_}));
    const auto opened = [&](Gate gate, const Expr& seen) { return sumOf(gate, sums, seen).unary(Unary::Sigmoid); };
    const Expr forget = opened(Forget, cell);
    const Expr input = first_ == Input ? opened(Input, cell) : 1 - forget;
    const Expr next =
        (forget * cell + input * activated(sumOf(Candidate, sums, cell))).clip({-op_.cellClip, op_.cellClip});
    const Expr result = opened(Output, next) * activated(next);
    if (!weights_[FusedLstm::Projection]) return {result, next};
    Values operands{weights_[FusedLstm::Projection], weights_[FusedLstm::ProjectionBias]};
    std::erase(operands, nullptr);
    return {result.apply(Dense(), operands).clip({-op_.projectionClip, op_.projectionClip}), next};
  }

  Values projection;  // what Dense takes after x

 private:
  Expr sumOf(Gate gate, const Expr& sums, const Expr& cell) const {
    Expr sum = sums.narrow(1, cell->dim(1) * (gate - first_), cell->dim(1));
    if (gate != Candidate && weights_[peepholeOf(gate)])
      sum = sum + cell.binary(Binary::Mul, weights_[peepholeOf(gate)]);
    Value* scale = weights_[size_t{FusedLstm::NormScales} + gate];
    if (!scale) return sum;
    return sum.apply(Normalize{Normalize::Standard, {1}, normEpsilon},
                     {scale, weights_[size_t{FusedLstm::Biases} + gate]});
  }

  Expr activated(const Expr& x) const { return op_.squashes ? x.unary(Unary::Tanh) : x.clip(op_.range); }

  const FusedLstm& op_;
  Values weights_;
  size_t first_;
  Value* recurrent_;
};

Shape expectedShapeOf(int64_t slot, const Type& given, Operands operands) {
  const Dim& outputs = operands[1].dim(1);
  const Dim& cells = operands[2].dim(1);
  if (slot < FusedLstm::RecurrentWeights) return {cells, operands[0].dim(2)};
  if (slot < FusedLstm::Peepholes && given.rank() != 1) return {cells, outputs};
  if (slot == FusedLstm::Projection) return {outputs, cells};
  return {slot == FusedLstm::ProjectionBias ? outputs : cells};
}

void checkSlots(const Ints& present) {
  const auto has = [&](int64_t group, Gate gate) { return contains(present, group + gate); };
  const bool hasNorm = has(FusedLstm::NormScales, Forget);
  for (const Gate gate : {Input, Forget, Candidate, Output}) {
    if (gate == Input && !has(FusedLstm::InputWeights, Input)) continue;
    if (!has(FusedLstm::InputWeights, gate) || !has(FusedLstm::RecurrentWeights, gate) ||
        !has(FusedLstm::Biases, gate) || has(FusedLstm::NormScales, gate) != hasNorm)
      invalid("some weights of a gate are left out");
  }
}

}  // namespace

Values FusedLstm::weightsAmong(const Values& inputs) const {
  Values weights(SlotCount);
  for (size_t i = 0; i < present.size(); ++i) weights[present[i]] = inputs[leadingOperands + i];
  return weights;
}

void FusedLstm::fields(Fields& field) {
  static constexpr std::array<std::string_view, 5> names{"inputSums", "forgetSums", "candidateSums", "outputSums",
                                                         "hidden"};
  field("present", present);
  field("timeMajor", timeMajor);
  field("squashes", squashes);
  range.fields(field);
  field("cellClip", cellClip);
  field("projectionClip", projectionClip);
  for (size_t i = 0; i < names.size(); ++i) field(names.at(i), intermediates.at(i));
}

Types FusedLstm::infer(Operands operands) const {
  checkFloats(operands, leadingOperands + present.size(), leadingOperands + present.size());
  checkSlots(resolveAxes(present, SlotCount));
  const Type& x = operands[0];
  checkRank("input", x, 3);
  const Dim& batch = x.dim(timeMajor ? 1 : 0);
  const Dim& outputs = operands[1].dim(1);
  checkShape("hidden state", operands[1], {batch, outputs});
  checkShape("cell state", operands[2], {batch, contains(present, Projection) ? operands[2].dim(1) : outputs});
  for (size_t i = 0; i < present.size(); ++i) {
    const Type& weights = operands[leadingOperands + i];
    checkShape("weights", weights, expectedShapeOf(present[i], weights, operands));
  }
  return {x.withShape({x.dim(0), x.dim(1), outputs}), operands[1], operands[2]};
}

Values FusedLstm::decompose(Builder& b, const Values& inputs) const {
  const Ints order = timeMajor ? Ints{0, 1, 2} : Ints{1, 0, 2};
  const LstmCell cell(b, *this, inputs);
  const Expr projected = Expr(b, inputs[0]).transpose(order).apply(Dense(), cell.projection);
  const Scan scan{
      projected->dim(0), false, mostUnrolledSteps, {inputs[1]->type().withShape(padded(inputs[1]->shape(), 3))}};
  const Values results =
      addScan(b, scan, {inputs[1], inputs[2]}, [&](Builder& inner, Value* index, const Values& states) {
        Values next = cell.step(rowAt(inner, projected, index).squeeze({0}), {inner, states[0]}, {inner, states[1]});
        next.push_back(Expr(inner, next[0]).unsqueeze({0}));
        return next;
      });
  return {Expr(b, results[2]).transpose(order), results[0], results[1]};
}

Types Svdf::infer(Operands operands) const {
  checkFloats(operands, 4, 5);
  const Type& x = operands[0];
  checkRank("input", x, 2);
  checkRank("time weights", operands[3], 2);
  const int64_t filters = operands[3].dim(0).value();
  if (rank < 1 || filters % rank != 0) invalid("its rank, ", rank, ", does not divide its ", filters, " filters");
  checkShape("memory", operands[1], {x.dim(0), elementCount(operands[3].shape())});
  checkShape("feature weights", operands[2], {filters, x.dim(1)});
  if (operands.size() > 4) checkShape("bias", operands[4], {filters / rank});
  return {x.withShape({x.dim(0), filters / rank}), operands[1]};
}

Values Svdf::decompose(Builder& b, const Values& inputs) const {
  const Dim& batch = inputs[0]->dim(0);
  const Dim& filters = inputs[3]->dim(0);
  const Dim& length = inputs[3]->dim(1);
  const Expr kept = Expr(b, inputs[1]).reshape({batch, filters, length}).narrow(2, 1, length - 1);
  const Expr memory = concat(b, {kept, Expr(b, inputs[0]).apply(Dense(), {inputs[2]}).unsqueeze({2})}, 2);
  const Expr weighed = memory.binary(Binary::Mul, inputs[3]).reshape({batch, floorDiv(filters, rank), length * rank});
  const Expr sums = weighed.reduce(Reduce::Sum, {2}, false);
  return {inputs.size() > 4 ? sums.binary(Binary::Add, inputs[4]) : sums, memory.reshape(inputs[1]->shape())};
}

std::vector<Op> streamingOps() { return {FusedLstm(), Svdf()}; }

}  // namespace ferry
