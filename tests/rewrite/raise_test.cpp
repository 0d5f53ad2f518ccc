#include "base/text.h"
#include "support/graphs.h"

namespace ferry {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::Not;

Labels afterRaising(const std::string& body, const std::string& shape = "[n,4,6]") {
  return afterSimplifying(text("(x: float32", shape, ") { ", body, "  return y }"));
}

TEST(Raise, SoftmaxOverOneAxis) {
  const auto summedOver = [](int axis) {
    return afterRaising(text("m = ReduceMax(x) axes=[2]  d = Sub(x, m)  e = Exp(d)  s = ReduceSum(e) axes=[", axis,
                             "]  y = Div(e, s)"));
  };
  EXPECT_THAT(summedOver(2), ElementsAre("Softmax"));
  EXPECT_THAT(summedOver(1), Not(Contains("Softmax")));
}

TEST(Raise, TheNormOfKeras) {
  const auto withVarianceOver = [](int axis, const std::string& ending) {
    return afterRaising(text("m = ReduceMean(x) axes=[2]  d = SquaredDifference(x, m)  v = ReduceMean(d) axes=[", axis,
                             "]  e = float32[] {0.001}  p = Add(v, e)  r = Rsqrt(p)  g = float32[6] random",
                             "  b = float32[6] random  f = Mul(r, g)  s = Mul(x, f)  ", ending, "  y = Add(s, t)"));
  };
  EXPECT_THAT(withVarianceOver(2, "u = Mul(m, f)  t = Sub(b, u)"), ElementsAre("StandardNorm"));
  EXPECT_THAT(withVarianceOver(2, "o = Neg(m)  u = Mul(o, f)  t = Add(u, b)"), ElementsAre("StandardNorm"));
  EXPECT_THAT(withVarianceOver(1, "u = Mul(m, f)  t = Sub(b, u)"), Not(Contains("StandardNorm")));
}

TEST(Raise, TheNormOfFlax) {
  const auto withAxesBackAs = [](const std::string& shape) {
    return afterRaising(
        text("k = float32[] {0.25}  s = ReduceSum(x) axes=[1] keepsAxes=false  m = Mul(s, k)  q = Square(x)",
             "  t = ReduceSum(q) axes=[1] keepsAxes=false  p = Mul(t, k)  w = Square(m)  d = Sub(p, w)",
             "  v = Clip(d) min=0  u = Reshape(v) shape=", shape, "  e = float32[] {0.001}  a = Add(u, e)",
             "  r = Rsqrt(a)  g = float32[4,1] random  f = Mul(r, g)  c = Reshape(m) shape=[n,1,4]  z = Sub(x, c)",
             "  y = Mul(z, f)"),
        "[n,4,4]");
  };
  EXPECT_THAT(withAxesBackAs("[n,1,4]"), ElementsAre("StandardNorm"));
  EXPECT_THAT(withAxesBackAs("[n,4,1]"), Not(Contains("StandardNorm")));
}

TEST(Raise, AMeanOnlyFromItsOwnCount) {
  const auto dividedBy = [](int count) {
    return afterRaising(text("k = float32[] {", count, "}  s = ReduceSum(x) axes=[1,2]  y = Div(s, k)"));
  };
  EXPECT_THAT(dividedBy(24), ElementsAre("ReduceMean"));
  EXPECT_THAT(dividedBy(23), ElementsAre("ReduceSum", "Div"));
}

TEST(Raise, L2Norm) {
  const auto boundedBy = [](const std::string& bounds) {
    return afterRaising(
        text("q = Square(x)  s = ReduceSum(q) axes=[2]  c = Clip(s) ", bounds, "  r = Rsqrt(c)  y = Mul(x, r)"));
  };
  EXPECT_THAT(boundedBy("min=3"), ElementsAre("L2Norm"));
  EXPECT_THAT(boundedBy("min=3 max=5"), Not(Contains("L2Norm")));
}

TEST(Raise, PReluInItsSpellings) {
  const std::string start = "a = float32[6] random  p = Clip(x) min=0  ";
  EXPECT_THAT(afterRaising(start + "q = Clip(x) max=0  s = Mul(q, a)  y = Add(p, s)"), ElementsAre("PRelu"));
  EXPECT_THAT(afterRaising(start + "o = Neg(x)  q = Clip(o) min=0  s = Mul(a, q)  y = Add(p, s)"),
              ElementsAre("PRelu"));
  EXPECT_THAT(afterRaising(start + "q = Clip(x) max=1  s = Mul(q, a)  y = Add(p, s)"), Not(Contains("PRelu")));
  EXPECT_THAT(afterRaising("a = float32[] {0.2}  s = Mul(x, a)  y = Max(s, x)"), ElementsAre("LeakyRelu"));
  EXPECT_THAT(afterRaising("a = float32[] {2}  s = Mul(x, a)  y = Max(s, x)"), ElementsAre("Mul", "Max"));
}

TEST(Raise, MovesBetweenDepthAndSpace) {
  const auto moved = [](const char* from, const char* through, const char* permutation, const char* to) {
    return afterRaising(text("a = Reshape(x) shape=", through, "  t = Transpose(a) permutation=", permutation,
                             "  y = Reshape(t) shape=", to),
                        from);
  };
  EXPECT_THAT(moved("[n,12,4,5]", "[n,3,2,2,4,5]", "[0,1,4,2,5,3]", "[n,3,8,10]"), ElementsAre("DepthToSpace"));
  EXPECT_THAT(moved("[n,12,4,5]", "[n,2,2,3,4,5]", "[0,3,4,1,5,2]", "[n,3,8,10]"), ElementsAre("DepthToSpace"));
  EXPECT_THAT(moved("[n,4,5,12]", "[n,4,5,2,2,3]", "[0,1,3,2,4,5]", "[n,8,10,3]"), ElementsAre("DepthToSpace"));
  EXPECT_THAT(moved("[n,3,8,10]", "[n,3,4,2,5,2]", "[0,3,5,1,2,4]", "[n,12,4,5]"), ElementsAre("SpaceToDepth"));
  EXPECT_THAT(moved("[n,8,10,3]", "[n,4,2,5,2,3]", "[0,1,3,2,4,5]", "[n,4,5,12]"), ElementsAre("SpaceToDepth"));
  EXPECT_THAT(moved("[n,12,4,5]", "[n,3,2,2,4,5]", "[0,1,4,2,5,3]", "[n,3,10,8]"), Contains("Transpose"));
}

}  // namespace
}  // namespace ferry
