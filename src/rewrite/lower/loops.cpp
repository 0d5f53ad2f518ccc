// For runtimes that lack loops, or that mishandle tensors without rows in them, such as lists that start empty.
#include <algorithm>

#include "base/error.h"
#include "ir/core_ops.h"
#include "ops/formulas/lists.h"
#include "ops/formulas/scan.h"
#include "rewrite/analysis/emptiness.h"
#include "rewrite/analysis/loops.h"
#include "rewrite/lowering.h"

namespace ferry {
namespace {

Expr withSpareRows(const Expr& x) {
  const Shape spare = joined({spareRows}, part(x->shape(), 1, x->rank()));
  return concat(x.builder(), {filled(x.builder(), spare, 0, x->element()), x}, 0);
}

Expr withoutSpareRows(const Expr& x) { return x.narrow(0, spareRows, x->dim(0) - spareRows); }

Values addSpareRows(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  const Ints padded = shortVariables(node);
  if (padded.empty()) return {};
  Ints unpadded = padded;  // those that the subgraphs must see as they were
  std::erase_if(unpadded, [&](int64_t index) { return isOnlyAppendedTo(node, static_cast<size_t>(index)); });
  const auto changed = [](Builder& builder, Values values, const Ints& indices, Expr (*change)(const Expr&)) {
    for (const int64_t index : indices) values[index] = change({builder, values[index]});
    return values;
  };
  const auto firstCapture = node.inputs().begin() + std::ssize(node.outputs());
  const auto run = [&](size_t subgraph, Builder& inner, const Values& now) {
    Values arguments = changed(inner, now, unpadded, withoutSpareRows);
    arguments.insert(arguments.end(), firstCapture, node.inputs().end());
    return inner.inlined(*node.subgraphs[subgraph], arguments);
  };
  const Values last = b.loop(
      changed(b, {node.inputs().begin(), firstCapture}, padded, withSpareRows),
      [&](Builder& inner, const Values& now) { return run(0, inner, now)[0]; },
      [&](Builder& inner, const Values& now) { return changed(inner, run(1, inner, now), unpadded, withSpareRows); });
  return changed(b, last, padded, withoutSpareRows);
}

// A runtime may check the shapes of a loop's body even if the loop makes no pass, and the list to write to is empty.
Values fitUpdate(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  const Expr update(b, node.input(1));
  const Dim rows = min(update->dim(0), node.input()->dim(0));
  if (rows == update->dim(0)) return {};
  return {b.add(node.op(), {node.input(), update.narrow(0, 0, rows)})};
}

// while (condition) body  ->  if (condition) do body while (condition)
Values testBeforeEntering(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  const auto firstCapture = node.inputs().begin() + std::ssize(node.outputs());
  Values initial(node.inputs().begin(), firstCapture);
  const auto run = [&](size_t subgraph, Builder& inner, const Values& now) {
    return inner.inlined(*node.subgraphs[subgraph], joined(now, {firstCapture, node.inputs().end()}));
  };
  const auto condition = [&](Builder& inner, const Values& now) { return run(0, inner, now)[0]; };
  const auto body = [&](Builder& inner, const Values& now) { return run(1, inner, now); };
  const auto loop = [&](Builder& inner) { return addDoWhile(inner, initial, condition, body); };
  Value* enters = condition(b, initial);
  if (const std::optional<Shape> known = knownSizes(enters); known && !mayBeZero(node, known->front())) return loop(b);
  return b.conditional(enters, loop, [&](Builder& /*inner*/) { return initial; });
}

// A size that only the loop's result reveals must not vanish while later nodes speak of it.
bool canStandFor(const Value* result, const Value* unrolled) {
  const auto namesSizes = [](const Use& use) { return use.node && !use.node->op().symbols().empty(); };
  return result->type() == unrolled->type() || std::ranges::none_of(result->uses(), namesSizes);
}

// Only where the condition folds to a constant at every pass.
Values unroll(Builder& b, const Node& node, const Refusal& /*refusal*/) {
  constexpr int mostPasses = 1024;
  constexpr size_t mostNodes = 50'000;
  const size_t firstNode = b.graph().nodeCount();
  Values arguments = node.inputs();
  for (int pass = 0; pass <= mostPasses && b.graph().nodeCount() - firstNode < mostNodes; ++pass) {
    const Constant* proceeds = b.inlined(*node.subgraphs[0], arguments)[0]->constant();
    if (!proceeds) return {};
    if (proceeds->ints()[0] == 0) {
      arguments.resize(node.outputs().size());
      return std::ranges::equal(node.outputs(), arguments, canStandFor) ? arguments : Values();
    }
    std::ranges::copy(b.inlined(*node.subgraphs[1], arguments), arguments.begin());
  }
  unsupported("unrolling stops at its cap of ", mostPasses, " passes or ", mostNodes, " nodes");
}

// Appending a row copies the whole list. So rows gather in a buffer of 8, which joins a short list, 4 of those join a
// longer one, and so on:
//   while (c) { body; all += row }
//   ->  while (c) {
//         while (c, up to 4 times) {
//           while (c, up to 8 times) { body; few[k] = row }
//           some += few }
//         all += some }
class BatchedLoop {
 public:
  explicit BatchedLoop(const Node& loop) : loop_(loop), lists_(collectingVariables(loop)) {}

  Values all(Builder& b) const {
    const Values initial(loop_.inputs().begin(), loop_.inputs().begin() + std::ssize(loop_.outputs()));
    return b.loop(
        initial, [&](Builder& inner, const Values& now) { return call(0, inner, now)[0]; },
        [&](Builder& inner, const Values& now) { return appended(inner, now, some(inner, now, levels)); });
  }

 private:
  static constexpr int64_t rowsInBuffer = 8;
  static constexpr int64_t partsInList = 4;
  static constexpr int levels = 3;  // of lists between the buffer and the whole

  // These two give the variables after some passes, with only the rows of those passes in the lists.
  Values some(Builder& b, const Values& start, int level) const {
    if (level == 0) return few(b, start);
    Values last = counted(b, withLists(b, start, 0), partsInList, [&](Builder& inner, const Values& now, Value*) {
      return appended(inner, now, some(inner, now, level - 1));
    });
    last.pop_back();
    return last;
  }

  Values few(Builder& b, const Values& start) const {
    const auto pass = [&](Builder& inner, const Values& now, Value* index) {
      Values next = call(1, inner, now);
      for (const int64_t i : lists_) {
        const Expr row(inner, next[i]->producedBy<Concat>() ? next[i]->producer()->inputs().back() : next[i]);
        next[i] = setItem(inner, now[i], index, row.squeeze({0}), Alike::Promised);
      }
      return next;
    };
    Values last = counted(b, withLists(b, start, rowsInBuffer), rowsInBuffer, pass);
    const Dim passes = b.readSizes(last.back())[0];
    last.pop_back();
    for (const int64_t i : lists_) last[i] = Expr(b, last[i]).narrow(0, 0, passes);
    return last;
  }

  // A loop that also ends after `most` passes. Their number is its last result.
  Values counted(Builder& b, const Values& start, int64_t most,
                 const std::function<Values(Builder&, const Values&, Value* index)>& body) const {
    const auto proceeds = [&](Builder& inner, const Values& now) -> Value* {
      const Expr hasRoom = Expr(inner, now.back()).binary(Binary::Less, static_cast<double>(most));
      return hasRoom.binary(Binary::And, call(0, inner, {now.begin(), now.end() - 1})[0]);
    };
    const auto pass = [&](Builder& inner, const Values& now) {
      return joined(body(inner, {now.begin(), now.end() - 1}, now.back()), Values{Expr(inner, now.back()) + 1});
    };
    return b.loop(joined(start, Values{b.scalar(0, DType::Int32)}), proceeds, pass);
  }

  // The original condition or body, which sees empty lists.
  Values call(size_t subgraph, Builder& b, const Values& variables) const {
    const Values captures(loop_.inputs().begin() + std::ssize(variables), loop_.inputs().end());
    return b.inlined(*loop_.subgraphs[subgraph], joined(withLists(b, variables, 0), captures));
  }

  Values withLists(Builder& b, Values variables, int64_t rows) const {
    for (const int64_t i : lists_) {
      const Value* list = loop_.input(i);
      variables[i] = filled(b, joined({rows}, part(list->shape(), 1, list->rank())), 0, list->element());
    }
    return variables;
  }

  Values appended(Builder& b, const Values& before, Values after) const {
    for (const int64_t i : lists_) after[i] = concat(b, {before[i], after[i]}, 0);
    return after;
  }

  const Node& loop_;
  Ints lists_;
};

Values collectInBatches(Builder& b, const Node& node, const Refusal& refusal) {
  return refusal.severity == Severity::Slow && mayCollectManyRows(node) ? BatchedLoop(node).all(b) : Values();
}

}  // namespace

std::vector<Lowering> loopsLowerings() {
  return {{"add-spare-rows", &kindOf<While>, Limit::EmptyTensor, addSpareRows, true},
          {"fit-update", &kindOf<UpdateSlice>, Limit::EmptyTensor, fitUpdate, true},
          {"test-before-entering", &kindOf<While>, Limit::Attribute, testBeforeEntering, true},
          {"collect-in-batches", &kindOf<While>, Limit::DynamicShape, collectInBatches, true},
          {"unroll", &kindOf<While>, Limit::Any, unroll, true}};
}

}  // namespace ferry
