// Kernels that are wrong for some integers, or that put equal elements in any order.
#include <array>

#include "formats/mnn/write/runtimes.h"
#include "ops/reduction.h"
#include "rewrite/analysis/emptiness.h"

namespace ferry::mnn {
namespace {

using enum DType;

bool multipliesIntegers(const Call& call) { return call.input().dtype() == Int32; }

// A reduction multiplies exactly.
Terms asProductOfPair(Speller& out, const Call& call) {
  const Type& type = call.output().type;
  Terms factors = call.inputs;
  for (Term*& factor : factors)
    if (factor->shape() != type.shape()) factor = out.call(type, "BroadcastTo", {factor, out.sizes(type.shape())});
  Term* pair = out.call(type.withShape(joined({2}, type.shape())), "Pack", factors, {{"axis", 0}});
  return {reduce(out, fb::ReductionMode::Prod, pair, {0}, /*keepsAxes=*/false)};
}

// The other calls of the node are parts of the cure, and rank numbers that all differ.
bool givesIndices(const Call& call) { return call.outputs[1]->value && !call.outputs[1]->value->uses().empty(); }

bool cannotOrderTies(const Node& node) {
  constexpr int64_t mostWithSquareInInt32 = 46340;
  const Dim& count = node.as<TopK>()->count;
  return count.upperBound() > mostWithSquareInInt32 || mayBeZero(node, count) || count == 0;
}

class TieBreaker {
 public:
  TieBreaker(Speller& out, const Call& call)
      : out_(out),
        x_(call.inputs[0]),
        indices_(call.outputs[1]->type),
        axis_(x_->rank() - 1),
        count_(call.spells<TopK>()->count),
        first_(out.again(call, call.inputs)) {}

  Terms results() {
    Term* chosen = withEarliestTies();
    if (count_ == 1) return {first_[0], chosen};
    // Sorts by the run of equal values, and within one by the index's rank among the chosen.
    Term* ranks = ascending(ascending(chosen));
    Term* keys = binary(out_, "ADD", binary(out_, "MUL", runs(), out_.size(count_)), ranks);
    return {first_[0], out_.call(indices_, "GatherElements", {chosen, ascending(keys), out_.size(axis_)})};
  }

 private:
  Term* positionsOfTop(Term* keys, bool largest) {
    return out_.add({indices_, indices_}, "TopKV2", {keys, out_.size(count_)}, {{"largest", largest}}).outputs[1];
  }

  Term* ascending(Term* keys) { return positionsOfTop(keys, /*largest=*/false); }

  // More elements may equal the last value than there is room for, and the earliest of them must be the chosen ones.
  Term* withEarliestTies() {
    const Dim length = x_->shape()[axis_];
    const Type keys = x_->type.withElement(Int32);
    Term* last = narrow(out_, first_[0], axis_, -1, 1);
    Term* earliness = out_.call(Type(Int32, {length}), "Range", {out_.size(length), out_.size(0), out_.size(-1)});
    Term* ofEqual =
        out_.call(keys, "Select", {comparison(out_, "GREATER_EQUAL", x_, last), earliness, out_.scalar(0, Int32)});
    Term* ofAll =
        out_.call(keys, "Select", {comparison(out_, "GREATER", x_, last), out_.scalar(INT32_MAX, Int32), ofEqual});
    return out_.call(
        indices_, "Select",
        {comparison(out_, "GREATER", first_[0], last), first_[1], positionsOfTop(ofAll, /*largest=*/true)});
  }

  // How often the value has changed so far.
  Term* runs() {
    Term* values = first_[0];
    Term* before = out_.call(values->type, "Concat", {narrow(out_, values, axis_, 0, 1), values}, {{"axis", axis_}});
    Term* changes = cast(out_, comparison(out_, "NOTEQUAL", values, narrow(out_, before, axis_, 0, count_)), Float32);
    return cast(out_, out_.call(changes->type, "CumSum", {changes, out_.size(axis_)}, {{"exclusive", false}}), Int32);
  }

  Speller& out_;
  Term* x_;
  Type indices_;
  int64_t axis_;
  Dim count_;
  Terms first_;
};

bool canCureTies(const Call& call) { return givesIndices(call) && !cannotOrderTies(*call.node); }

Terms withTiesInOrder(Speller& out, const Call& call) { return TieBreaker(out, call).results(); }

constexpr std::string_view ordersTiesAnyhow = "puts equal elements in any order";

constexpr auto quirks = std::to_array<Quirk>({
    {"MUL", multipliesIntegers, asProductOfPair, "multiplies integers as floats on x86", "Vec.hpp"},
    {"TopKV2", canCureTies, withTiesInOrder, ordersTiesAnyhow, ran},
    {"TopKV2", [](const Call& call) { return givesIndices(call) && cannotOrderTies(*call.node); }, Limit::Op,
     ordersTiesAnyhow, ran},
});

}  // namespace

const Runtime exactIntegers{.name = "MNN", .quirks = quirks};

}  // namespace ferry::mnn
