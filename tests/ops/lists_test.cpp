#include "ops/formulas/lists.h"

#include "base/text.h"
#include "eval/interpreter.h"
#include "support/graphs.h"

namespace ferry {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class Lists : public testing::Test {
 protected:
  // Three passes of `body(builder, counter, variable)`. Gives the variable's last value.
  Value* thrice(Value* initial, const std::function<Value*(Builder&, const Expr&, Value*)>& body) {
    const auto proceeds = [](Builder& inner, const Values& now) {
      return Expr(inner, now[0]).binary(Binary::Less, 3.0);
    };
    return b.loop({b.scalar(0, DType::Int32), initial}, proceeds, [&](Builder& inner, const Values& now) {
      const Expr counter(inner, now[0]);
      return Values{counter + 1, body(inner, counter, now[1])};
    })[1];
  }

  Expr scaled(const Expr& counter) const { return counter.cast(DType::Float32) * Expr(counter.builder(), x); }

  // For x = {1, 2}.
  std::vector<double> valuesOf(Value* result) {
    graph.setOutputs({result});
    for (Node* node : graph.nodes()) graph.eraseIfDead(node);
    return run(graph, {Tensor::ofReals(DType::Float32, {2}, {1, 2})})[0].reals();
  }

  Graph graph;
  Builder b{graph};
  Value* x = graph.addInput({DType::Float32, {Dim::symbol("n")}});
};

TEST_F(Lists, TakeTheirShapeFromAWriteInALoop) {
  Value* list = thrice(newList(b, 4, DType::Float32), [&](Builder& inner, const Expr& i, Value* now) {
    return setItem(inner, now, i, scaled(i), Alike::Unknown);
  });
  EXPECT_EQ(text(list->type()), "float32[4,n]");
  EXPECT_THAT(valuesOf(list), ElementsAre(0, 0, 1, 2, 2, 4, 0, 0));
}

TEST_F(Lists, GrowInABranchOfALoop) {
  Value* list = thrice(newList(b, 0, DType::Float32), [&](Builder& inner, const Expr& i, Value* now) {
    const auto push = [&](Builder& branch) { return Values{pushItem(branch, now, scaled(i), Alike::Unknown)}; };
    return inner.conditional(i.binary(Binary::Greater, 0.0), push, [&](Builder&) { return Values{now}; })[0];
  });
  EXPECT_THAT(valuesOf(list), ElementsAre(1, 2, 2, 4));
}

TEST_F(Lists, TakeASizeThatOnlyTheBodyKnowsIfItIsPromised) {
  const auto fill = [&](Alike alike) {
    return thrice(newList(b, 3, DType::Float32), [&](Builder& inner, const Expr& i, Value* now) {
      const Dim two = max(inner.readSizes(i.binary(Binary::Max, 2.0))[0], 0);
      return setItem(inner, now, i, i.cast(DType::Float32).broadcast({two}), alike);
    });
  };
  EXPECT_THAT(errorOf([&] { fill(Alike::Unknown); }), HasSubstr("may differ"));
  EXPECT_THAT(valuesOf(fill(Alike::Promised)), ElementsAre(0, 0, 1, 1, 2, 2));
}

TEST_F(Lists, RefuseElementsThatDiffer) {
  Value* list = pushItem(b, newList(b, 0, DType::Float32), filled(b, {2}, 1), Alike::Promised);
  EXPECT_THAT(errorOf([&] { pushItem(b, list, filled(b, {3}, 1), Alike::Promised); }), HasSubstr("which differ"));
  EXPECT_THAT(errorOf([&] { stackList(b, newList(b, 2, DType::Float32)); }), HasSubstr("what shape its elements have"));
}

TEST_F(Lists, InsertEraseAndJoin) {
  const Expr row(b, x);
  Value* list = insertItem(b, stack(b, {row, row * 3}, 0), 1, row * 2, Alike::Unknown);
  EXPECT_THAT(valuesOf(concatList(b, resizeList(b, eraseItem(b, list, 0), 3), 0)), ElementsAre(2, 4, 3, 6, 0, 0));
}

TEST_F(Lists, AVariableThatNeverChangesIsNotCarried) {
  EXPECT_EQ(thrice(x, [](Builder&, const Expr&, Value* now) { return now; }), x);
}

TEST_F(Lists, TheSizeOfAGrowingVariableIsNotTakenForAConstant) {
  const auto proceeds = [](Builder&, const Values& now) { return now[0]; };
  const auto grow = [](Builder& inner, const Values& now) -> Values {
    const Expr length = sizeScalar(inner, now[1]->dim(0), DType::Int32);
    return {length.binary(Binary::Less, 3.0), concat(inner, {now[1], filled(inner, {1}, 1)}, 0), length};
  };
  const Values last = b.loop({b.scalar(1, DType::Bool), filled(b, {1}, 1), b.scalar(1, DType::Int32)}, proceeds, grow);
  EXPECT_THAT(valuesOf(last[2]), ElementsAre(3));
}

TEST_F(Lists, ADummyStartDoesNotHideTheRank) {
  Value* last = thrice(b.scalar(0), [&](Builder&, const Expr& i, Value*) { return scaled(i); });
  EXPECT_EQ(text(last->type()), "float32[n]");
  EXPECT_THAT(valuesOf(last), ElementsAre(2, 4));
}

}  // namespace
}  // namespace ferry
