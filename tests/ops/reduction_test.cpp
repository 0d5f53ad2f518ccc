#include "ops/attributes/clamp.h"
#include "support/literals.h"

namespace ferry {
namespace {

using testing::HasSubstr;

Numbers onMatrix(std::string_view statements) {
  return valuesOf(text("x = int32[2,3] {4, -7, 4, 2, 9, 9} ", statements));
}

TEST(Reduce, EveryKind) {
  EXPECT_EQ(onMatrix("y = ReduceSum(x) axes=[0]"), (Numbers{6, 2, 13}));
  EXPECT_EQ(onMatrix("y = ReduceMean(x) axes=[1]"), (Numbers{0, 6}));
  EXPECT_EQ(onMatrix("y = ReduceProd(x) axes=[1]"), (Numbers{-112, 162}));
  EXPECT_EQ(onMatrix("y = ReduceMin(x) axes=[0,1]"), Numbers{-7});
  EXPECT_EQ(onMatrix("y = ReduceMax(x) axes=[0]"), (Numbers{4, 9, 9}));
  EXPECT_EQ(valuesOf("x = bool[2,2] {1, 1, 0, 1} y = ReduceAll(x) axes=[1]"), (Numbers{1, 0}));
  EXPECT_EQ(valuesOf("x = bool[2,2] {0, 1, 0, 0} y = ReduceAny(x) axes=[1]"), (Numbers{1, 0}));
}

TEST(Reduce, OfNothingIsNeutral) {
  EXPECT_EQ(valuesOf("x = float32[1,0] {} y = ReduceMax(x) axes=[1]"), Numbers{-Clamp::unbounded});
  EXPECT_EQ(valuesOf("x = int8[1,0] {} y = ReduceMin(x) axes=[1]"), Numbers{127});
  EXPECT_EQ(valuesOf("x = float32[1,0] {} y = ReduceProd(x) axes=[1]"), Numbers{1});
}

TEST(Ranking, PrefersTheLowerIndex) {
  EXPECT_EQ(onMatrix("y = ArgMax(x) axis=1"), (Numbers{0, 1}));
  EXPECT_EQ(onMatrix("y = ArgMin(x) axis=0"), (Numbers{1, 0, 0}));
  EXPECT_EQ(onMatrix("v, y = TopK(x) axis=1 count=2"), (Numbers{0, 2, 1, 2}));
  EXPECT_EQ(onMatrix("y, i = TopK(x) axis=0 count=2 largest=false"), (Numbers{2, -7, 4, 4, 9, 9}));
}

TEST(CumSum, InBothDirections) {
  EXPECT_EQ(onMatrix("y = CumSum(x) axis=0"), (Numbers{4, -7, 4, 6, 2, 13}));
  EXPECT_EQ(onMatrix("y = CumSum(x) axis=1 exclusive=true reverse=true"), (Numbers{-3, 4, 0, 18, 9, 0}));
}

TEST(Reductions, CheckTheirAttributes) {
  EXPECT_EQ(typeOf("x: float32[n,3,4]", "y = ReduceSum(x) axes=[1] keepsAxes=false"), "float32[n,4]");
  EXPECT_THAT(errorIn("x: float32[3]", "y = ReduceSum(x) axes=[1]"), HasSubstr("out of range"));
  EXPECT_THAT(errorIn("x: float32[3]", "y = TopK(x) count=4"), HasSubstr("4 of only 3"));
  EXPECT_THAT(errorIn("x: float32[0,2]", "y = ArgMax(x)"), HasSubstr("no element"));
}

}  // namespace
}  // namespace ferry
