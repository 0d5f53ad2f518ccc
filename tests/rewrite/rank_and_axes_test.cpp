#include "ops/shaping.h"
#include "support/limits.h"

namespace ferry {
namespace {

using testing::Contains;

TestTarget::Judge ranks(int64_t least, int64_t most) {
  return [=](const Node& node) -> Verdict {
    if (node.is<Reshape>() || node.inputs().empty()) return std::nullopt;
    for (const Value* value : {node.input(), node.output()})
      if (value->rank() < least || value->rank() > most)
        return Refusal{.limit = Limit::Rank, .minRank = least, .maxRank = most};
    return std::nullopt;
  };
}

TestTarget::Judge lastAxisOnly(const char* label) {
  return refusing(label, {Limit::Axis}, [](const Node& node) {
    return node.op().alignment(typesOf(node.inputs())).value().acting != Ints{node.input()->rank() - 1};
  });
}

constexpr std::string_view deep = "x: float32[n,3,2,4,2,3]";

TEST(Rank, AxesThatTravelTogetherMerge) {
  EXPECT_EQ(lowered(deep, "c = float32[3,1,1,1,3] random y = Add(x, c)", ranks(0, 4)),
            (Labels{"Reshape", "Add", "Reshape"}));
  EXPECT_EQ(lowered(deep, "y = ReduceSum(x) axes=[2,3] keepsAxes=false", ranks(0, 3)),
            (Labels{"Reshape", "ReduceSum", "Reshape"}));
  EXPECT_EQ(lowered(deep, "y = Transpose(x) permutation=[0,3,4,1,2,5]", ranks(0, 4)),
            (Labels{"Reshape", "Transpose", "Reshape"}));
  EXPECT_THAT(lowered(deep, "a, b = Split(x) axis=3 sizes=[1,3] y = Concat(b, a) axis=3", ranks(0, 3)),
              Contains("Concat"));
}

TEST(Rank, WhatCannotMergeGoesInSteps) {
  for (const char* statements :
       {"y = Transpose(x) permutation=[5,3,1,4,2,0]", "c = float32[3,1,4,1,3] random y = Mul(x, c)",
        "y = ReduceMean(x) axes=[1,3,5] keepsAxes=false", "y = Tile(x) repeats=[2,1,2,1,2,2]",
        "y = Slice(x) begin=[0,1,0,3,1,0] shape=[n,2,1,2,1,2] steps=[1,1,1,-2,1,2]",
        "y = Pad(x) before=[0,1,0,1,0,1] after=[1,0,1,0,1,0] mode=reflect",
        "i = int32[2,2] {0, 3, 1, 1} y = Gather(x, i) axis=3",
        "s = ReduceMax(x) axes=[1,3,5] y = Broadcast(s) shape=[n,2,2,3,2,4]"})
    EXPECT_THAT(lowered(deep, statements, ranks(0, 4)), Contains("Reshape")) << statements;
}

TEST(Rank, LowRanksGainAxes) {
  EXPECT_EQ(lowered("x: float32[]", "y = Exp(x)", ranks(2, 4)), (Labels{"Reshape", "Exp", "Reshape"}));
  EXPECT_EQ(lowered("x: float32[2,3]", "y = Transpose(x) permutation=[1,0]", ranks(4, 4)),
            (Labels{"Reshape", "Transpose", "Reshape"}));
}

TEST(Axes, MoveToTheEndOrMerge) {
  EXPECT_EQ(lowered("x: float32[3,3,3]", "y = CumSum(x) axis=0", lastAxisOnly("CumSum")),
            (Labels{"Transpose", "CumSum", "Transpose"}));
  EXPECT_EQ(lowered("x: float32[3,3,3]", "y = ArgMax(x) axis=0", lastAxisOnly("ArgMax")),
            (Labels{"Transpose", "ArgMax"}));
  EXPECT_EQ(lowered("x: float32[2,n,4]", "y = ReduceSum(x) axes=[1,2]", lastAxisOnly("ReduceSum")),
            (Labels{"Reshape", "ReduceSum", "Reshape"}));
  EXPECT_THAT(lowered("x: float32[3,3,3]", "y = ReduceSum(x) axes=[0,2]", lastAxisOnly("ReduceSum")),
              Contains("ReduceSum").Times(2));
}

TEST(Broadcasting, BecomesExplicit) {
  const auto judge = refusing("Select", {Limit::Broadcast}, [](const Node& node) {
    return node.input(0)->shape() != node.input(1)->shape() || node.input(0)->shape() != node.input(2)->shape();
  });
  EXPECT_EQ(lowered("c: bool[n,1], a: float32[n,4], b: float32[]", "y = Select(c, a, b)", judge),
            (Labels{"Broadcast", "Broadcast", "Select"}));
}

}  // namespace
}  // namespace ferry
