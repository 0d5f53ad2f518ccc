// Ops that move, index, reduce and select, on targets that lack them or some of their forms.
#include "ops/indexing.h"
#include "ops/reduction.h"
#include "ops/shaping.h"
#include "support/limits.h"

namespace ferry {
namespace {

using testing::Contains;
using testing::Not;

constexpr std::string_view fixed = "x: float32[3,4,5], i: int64[6,2], u: float32[6,5]";
constexpr std::string_view dynamic = "x: float32[n,4,m], i: int64[k,2], u: float32[k,m]";

void expectDoesWithout(const Labels& missing, std::string_view statements) {
  SCOPED_TRACE(statements);
  for (const std::string_view inputs : {fixed, dynamic})
    EXPECT_THAT(lowered(inputs, statements, without(missing)), Not(Contains(missing[0])));
}

TEST(Movement, PadsInEveryMode) {
  for (const char* mode : {"reflect", "symmetric", "edge", "wrap"})
    expectDoesWithout({"Pad"}, text("y = Pad(x) before=[7,1,0] after=[0,2,9] mode=", mode));
  expectDoesWithout({"Pad"}, "v = float32[] {7} y = Pad(x, v) before=[1,1,0] after=[0,2,1]");
}

TEST(Movement, Repeats) {
  expectDoesWithout({"Tile"}, "y = Tile(x) repeats=[2,1,20]");
  EXPECT_EQ(lowered("x: float32[n,1]", "y = Broadcast(x) shape=[n,3]", without({"Broadcast"})), Labels{"Tile"});
  const auto onlyFills = [](const Node& node) -> Verdict {
    return node.inputs().empty() || node.input()->rank() == 0
               ? Verdict()
               : without({"Broadcast", "Tile", "Concat", "Gather"})(node);
  };
  EXPECT_EQ(lowered("x: float32[n,1]", "y = Broadcast(x) shape=[n,3]", onlyFills), (Labels{"Broadcast", "Mul"}));
}

TEST(Movement, Slices) {
  constexpr std::string_view backwards = "y = Slice(x) begin=[n-1,4] shape=[n,2] steps=[-1,-3]";
  EXPECT_THAT(lowered("x: float32[n,5]", backwards, without({"Slice"})), Contains("Gather").Times(2));
  const auto doesBoth = [](const Node& node) {
    return node.as<Slice>()->steps[1] < 0 && node.input()->shape() != node.output()->shape();
  };
  EXPECT_EQ(lowered("x: float32[n,5]", backwards, refusing("Slice", {Limit::Attribute}, doesBoth)),
            (Labels{"Slice", "Slice"}));
  EXPECT_THAT(
      lowered("x: float32[4,n+2], u: float32[2,n]", "y = UpdateSlice(x, u) begin=[1,2]", without({"UpdateSlice"})),
      Contains("Concat").Times(2));
}

TEST(Movement, JoinsFewAtATime) {
  const auto judge = refusing("Concat", {Limit::Attribute}, [](const Node& node) { return node.inputs().size() > 2; });
  EXPECT_EQ(lowered("x: float32[2], z: float32[3]", "y = Concat(x, z, x)", judge), (Labels{"Concat", "Concat"}));
}

TEST(Movement, Counts) {
  EXPECT_THAT(lowered("x: float32[n]", "y = Iota() count=n", without({"Iota"})), Contains("CumSum"));
}

TEST(Movement, SkipsEmptyParts) {
  const auto judge =
      refusing("Concat", {Limit::EmptyTensor}, [](const Node& node) { return node.inputs().size() > 2; });
  EXPECT_EQ(lowered("x: float32[2], e: float32[0]", "y = Concat(x, e, x)", judge), Labels{"Concat"});
}

constexpr std::string_view negative = "one = int64[] {1} j = Sub(i, one) ";

TEST(Gathering, ComesDownToAVectorOfIndices) {
  const auto judge = [](const Node& node) -> Verdict {
    const auto* gather = node.as<Gather>();
    if (gather && gather->wraps) return Refusal{Limit::NegativeIndex};
    if (gather && (gather->batchAxes > 0 || node.input(1)->rank() != 1)) return Refusal{Limit::Attribute};
    return without({"GatherNd"})(node);
  };
  for (const char* op :
       {"Gather(x, j) axis=1", "Gather(x, j) axis=2 batchAxes=1", "GatherNd(x, j)", "GatherNd(x, j) batchAxes=1"})
    EXPECT_THAT(lowered("x: float32[n,4,m,3], i: int64[n,5,2]", text(negative, "y = ", op, " wraps=true"), judge),
                Contains("Gather"));
}

// The indices are few, so some repeat.
TEST(Scattering, WithWhateverTheRuntimeHas) {
  for (const std::optional<Combine> native :
       {std::optional(Combine::Add), std::optional(Combine::Replace), std::optional<Combine>()}) {
    const auto judge = refusing("ScatterNd", {Limit::Attribute}, [&](const Node& node) {
      const bool isZero = node.input()->constant() || node.input()->producedBy<Broadcast>();
      return node.as<ScatterNd>()->combine != native || (native == Combine::Add && !isZero);
    });
    for (const char* combine : {"replace", "add", "mul", "min", "max"})
      for (const std::string_view inputs : {fixed, dynamic}) {
        const Labels labels =
            lowered(inputs, text(negative, "y = ScatterNd(x, j, u) wraps=true combine=", combine), judge);
        EXPECT_THAT(labels, Contains("ScatterNd").Times(native ? 1 : 0));
      }
  }
}

TEST(Scattering, FixedIndicesMakeAGather) {
  EXPECT_EQ(lowered("x: float32[4,2], u: float32[3,2]", "i = int32[3,1] {2, 0, 2} y = ScatterNd(x, i, u)",
                    without({"ScatterNd"})),
            (Labels{"Concat", "Gather"}));
}

TEST(Reductions, InOtherOps) {
  expectDoesWithout({"ArgMin", "ArgMax"}, "y = ArgMin(i) axis=0");
  expectDoesWithout({"ReduceMin"}, "y = ReduceMin(i) axes=[0]");
  expectDoesWithout({"ReduceMean"}, "y = ReduceMean(x) axes=[0,2]");
  expectDoesWithout({"ReduceProd"}, "y = ReduceProd(x) axes=[1] keepsAxes=false");
  expectDoesWithout({"ReduceAll", "ReduceAny"},
                    "c = Cast(i) to=bool a = ReduceAll(c) axes=[1] y = ReduceAny(a) axes=[0]");
  expectDoesWithout({"CumSum"}, "a = CumSum(x) axis=2 exclusive=true y = CumSum(a) axis=1 reverse=true");
}

TEST(Reductions, InOneForm) {
  const auto smallest =
      refusing("TopK", {Limit::Attribute}, [](const Node& node) { return !node.as<TopK>()->largest; });
  EXPECT_EQ(lowered(fixed, "v, y = TopK(i) count=4 largest=false", smallest), (Labels{"BitNot", "TopK"}));
  const auto plain = refusing("CumSum", {Limit::Attribute}, [](const Node& node) { return node.op() != CumSum(); });
  EXPECT_THAT(lowered(dynamic, "y = CumSum(x) exclusive=true reverse=true", plain), Contains("CumSum"));
  const auto keeps =
      refusing("ReduceSum", {Limit::Attribute}, [](const Node& node) { return !node.as<Reduce>()->keepsAxes; });
  EXPECT_EQ(lowered(dynamic, "y = ReduceSum(x) axes=[1] keepsAxes=false", keeps), (Labels{"ReduceSum", "Reshape"}));
}

TEST(Select, LeavesAnInfinityThatIsNotTaken) {
  expectDoesWithout({"Select"}, "z = float32[] {0} c = Less(x, z) far = float32[] {-inf} y = Select(c, x, far)");
  expectDoesWithout({"Select"}, "z = int64[] {1} c = Less(i, z) y = Select(c, z, i)");
}

}  // namespace
}  // namespace ferry
