#include "passes/simplify.h"

#include "base/text.h"
#include "support/graphs.h"

namespace ferry {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::IsEmpty;

const std::string window = " strides=[1,1] dilations=[1,1] padBefore=[0,0] padAfter=[0,0] ";

Labels afterConv(const std::string& rest, const std::string& shape = "[n,3,4,4]") {
  return afterSimplifying(
      text("(x: float32", shape, ") { w = float32[4,1,1,3] random  c = Conv(x, w)", window, rest, "}"));
}

Labels afterFusing(std::string_view source) {
  return afterChange(source, [](Graph& graph) { fuse(graph, TestTarget(without({}))); });
}

TEST(Simplify, BatchNormAndReluFoldIntoAConvolution) {
  EXPECT_THAT(afterConv("s = float32[4,1,1] random  t = float32[1,4,1,1] random  a = Mul(s, c)  b = Sub(a, t)  y = "
                        "Clip(b) min=0  return y"),
              ElementsAre("Conv"));
}

TEST(Simplify, AScaleAlongAnotherAxisOfEqualSizeStays) {
  EXPECT_THAT(afterConv("s = float32[4] random  y = Mul(c, s)  return y"), ElementsAre("Conv", "Mul"));
}

TEST(Simplify, NothingFoldsAcrossAnActivationOrIntoAResultThatIsUsedElsewhere) {
  EXPECT_THAT(afterConv("r = Clip(c) min=0  s = float32[] {-2}  y = Mul(r, s)  return y"), ElementsAre("Conv", "Mul"));
  EXPECT_THAT(afterConv("s = float32[] {-2}  y = Mul(c, s)  return y, c"), ElementsAre("Conv", "Mul"));
}

TEST(Simplify, OnlyZeroPaddingFoldsIntoAConvolution) {
  const auto padWith = [](int fill) {
    return afterSimplifying(text("(x: float32[1,2,h,5]) { w = float32[3,2,2,2] random  f = float32[] {", fill,
                                 "}  p = Pad(x, f) before=[0,0,1,0] after=[0,0,2,1]  y = Conv(p, w)", window,
                                 "return y }"));
  };
  EXPECT_THAT(padWith(0), ElementsAre("Conv"));
  EXPECT_THAT(padWith(1), ElementsAre("Pad", "Conv"));
}

TEST(Simplify, AShiftFoldsIntoTheNextConvolutionUnlessThatPads) {
  const auto shifted = [](int padding) {
    return afterSimplifying(
        text("(x: float32[1,2,4,5]) { w = float32[2,2,2,2] random  s = float32[2,1,1] random  c = Conv(x, w)", window,
             "t = Tanh(c)  a = Add(t, s)  y = Conv(a, w)", window, "padAfter=[0,", padding, "]  return y }"));
  };
  EXPECT_THAT(shifted(0), ElementsAre("Conv", "Tanh", "Conv"));
  EXPECT_THAT(shifted(1), ElementsAre("Conv", "Tanh", "Add", "Conv"));
}

TEST(Simplify, TheMeansAndUnevenScalesOfAnInputStayOutOfTheWeights) {
  EXPECT_THAT(afterSimplifying(R"((x: float32[n,2]) {
    m = float32[2] {-7,3}  s = float32[2] {1,0.001}  w = float32[3,2] random
    a = Add(x, m)  scaled = Mul(a, s)  y = Dense(scaled, w)  return y
  })"),
              ElementsAre("Add", "Mul", "Dense"));
}

TEST(Simplify, AScaleFoldsPastAShiftThatPaddingHoldsBack) {
  EXPECT_THAT(afterSimplifying(text("(x: float32[1,2,4,5]) { w = float32[3,2,2,2] random  s = float32[2,1,1] {2,-3}",
                                    "  t = float32[] {0.5}  m = Mul(x, s)  a = Add(m, t)  y = Conv(a, w)", window,
                                    "padAfter=[0,1]  return y }")),
              ElementsAre("Add", "Conv"));
}

TEST(Simplify, ABiasAndAnActivationFoldAcrossASqueeze) {
  const auto withBias = [](const std::string& shape) {
    return afterSimplifying(text("(x: float32[n,2,4,2]) { w = float32[3,2,2,2] random  c = Conv(x, w)", window,
                                 "s = Reshape(c) shape=[n,3,3]  b = float32", shape,
                                 " random  a = Add(s, b)  y = Clip(a) min=0  return y }"));
  };
  EXPECT_THAT(withBias("[3,1]"), ElementsAre("Conv", "Reshape"));
  EXPECT_THAT(withBias("[3]"), ElementsAre("Conv", "Reshape", "Add", "Clip"));
}

TEST(Simplify, TapsThatOnlySeePaddingGo) {
  const auto check = [](Graph& graph) {
    simplify(graph);
    EXPECT_EQ(text(graph.last()->input(1)->shape()), "[2,1,3,2]");
  };
  afterChange(
      "(x: float32[1,2,4,5]) { w = float32[2,3,3,2] random  y = Conv(x, w) strides=[1,1] dilations=[4,4] "
      "padBefore=[4,4] padAfter=[4,4]  return y }",
      check);
}

TEST(Simplify, NoTapThatSeesDataGoes) {
  for (const int size : {1, 2, 3})
    for (const int stride : {1, 2, 3})
      for (const int dilation : {1, 2})
        afterSimplifying(text("(x: float32[1,1,", size, ",", size,
                              "]) { w = float32[1,3,3,1] random  y = Conv(x, w) strides=[", stride, ",", stride,
                              "] dilations=[", dilation, ",1] padBefore=[2,1] padAfter=[3,1]  return y }"));
}

TEST(Simplify, AttentionsScaleMovesIntoItsProjection) {
  EXPECT_THAT(afterSimplifying(R"((x: float32[n,6], k: float32[2,3,4]) {
    w = float32[6,6] random  s = float32[] {0.125}
    q = Dense(x, w)  r = Reshape(q) shape=[n,2,3]  t = Transpose(r) permutation=[1,0,2]  p = MatMul(t, k)  y = Mul(p, s)  return y
  })"),
              ElementsAre("Dense", "Reshape", "Transpose", "MatMul"));
}

TEST(Simplify, AProductWithWeightsBecomesOneDenseLayer) {
  EXPECT_THAT(afterSimplifying(R"((x: float32[n,2,3]) {
    s = float32[3] {2,-3,1}  w = float32[3,3] random  b = float32[3] random
    scaled = Mul(x, s)  p = MatMul(scaled, w)  y = Add(b, p)  return y
  })"),
              ElementsAre("Dense"));
}

TEST(Simplify, ADivisionThatAFloorDependsOnStaysExact) {
  EXPECT_THAT(
      afterSimplifying(
          "(i: int32[9]) { x = Cast(i) to=float32  d = float32[] {41}  q = Div(x, d)  y = Floor(q)  return y }"),
      Contains("Div"));
}

TEST(Simplify, AConstantThatBroadcastsIsNotNeutral) {
  EXPECT_THAT(afterSimplifying("(x: float32[3]) { one = float32[3] {1}  y = Mul(x, one)  return y }"), IsEmpty());
  EXPECT_THAT(afterSimplifying("(x: float32[3]) { one = float32[2,3] {1}  y = Mul(x, one)  return y }"),
              ElementsAre("Mul"));
}

TEST(Simplify, ABroadcastFromADynamicAxisIsKept) {
  EXPECT_THAT(afterSimplifying("(x: float32[n,2]) { zeros = float32[3,2] {0}  y = Max(x, zeros)  return y }"),
              ElementsAre("Max"));
}

TEST(Simplify, NothingIsRoundedOtherwiseWhereThatWouldShow) {
  const auto afterDense = [](const char* rest) {
    return afterSimplifying(text("(x: float32[2,3]) { w = float32[3,3] random  d = Dense(x, w) ", rest, " return y }"));
  };
  EXPECT_THAT(afterDense("k = float32[] {41}  y = Div(d, k)"), ElementsAre("Dense"));
  EXPECT_THAT(afterDense("k = float32[] {41}  q = Div(d, k)  y = Floor(q)"), Contains("Div"));
  EXPECT_THAT(afterDense("k = float32[] {12582912}  a = Add(d, k)  y = Sub(a, k)"), Contains("Add"));
  EXPECT_THAT(afterDense("mean = float32[] {101325}  a = Sub(x, mean)  y = Dense(a, w)"), Contains("Add"));
}

TEST(Simplify, ABranchStaysWhileOnlyItRevealsASize) {
  EXPECT_THAT(afterSimplifying(R"((x: float32[2]) {
    k = float32[2] {1}  s = Softmax(k)  zero = float32[] {0}  m = ReduceSum(s) axes=[0] keepsAxes=false  c = Greater(m, zero)
    y = If(c) { return x } { twice = Concat(x, x) return twice }
    return y
  })"),
              Contains("If"));
}

TEST(Simplify, GeluIsRaisedInAnyGrouping) {
  const std::string start =
      "(x: float32[2,5]) { r = float32[] {1.4142135}  one = float32[] {1}  half = float32[] {0.5}  d = Div(x, r)  e = "
      "Erf(d)  p = Add(one, e) ";
  EXPECT_THAT(afterSimplifying(start + "a = Mul(x, p)  y = Mul(a, half)  return y }"), ElementsAre("Gelu"));
  EXPECT_THAT(afterSimplifying(start + "a = Mul(half, x)  y = Mul(p, a)  return y }"), ElementsAre("Gelu"));
  EXPECT_THAT(afterSimplifying(start + "a = Mul(d, p)  y = Mul(a, half)  return y }"), Contains("Erf"));
}

TEST(Simplify, LayerNormIsRaisedWithItsScaleAndBias) {
  const auto normalise = [](int varianceAxis) {
    return afterSimplifying(text(R"((x: float32[n,4,4]) {
      two = float32[] {2}  epsilon = float32[] {0.001}  g = float32[4] random  b = float32[4] random
      m = ReduceMean(x) axes=[2]  d = Sub(x, m)  p = Pow(d, two)  v = ReduceMean(p) axes=[)",
                                 varianceAxis, R"(]
      e = Add(v, epsilon)  s = Sqrt(e)  u = Div(d, s)  scaled = Mul(u, g)  y = Add(scaled, b)  return y })"));
  };
  EXPECT_THAT(normalise(2), ElementsAre("StandardNorm"));
  EXPECT_THAT(normalise(1), ElementsAre("ReduceMean", "Sub", "RmsNorm"));
}

TEST(Simplify, ChainsOfMovesShrink) {
  EXPECT_THAT(afterSimplifying(R"((x: float32[n,6,4]) {
    a = Transpose(x) permutation=[1,2,0]  b = Transpose(a) permutation=[2,0,1]
    c = Reshape(b) shape=[n,24]  d = Reshape(c) shape=[n,6,4]
    e = Slice(d) begin=[0,5,0] shape=[n,5,4] steps=[1,-1,1]  y = Slice(e) begin=[0,1,1] shape=[n,2,2] steps=[1,2,1]
    return y
  })"),
              ElementsAre("Slice"));
}

TEST(Simplify, OnlyLosslessCastsMerge) {
  EXPECT_THAT(afterSimplifying("(x: int32[4]) { a = Cast(x) to=int64  y = Cast(a) to=int32  return y }"), IsEmpty());
  EXPECT_THAT(afterSimplifying("(x: float32[4]) { a = Cast(x) to=int32  y = Cast(a) to=float32  return y }"),
              ElementsAre("Cast", "Cast"));
}

TEST(Simplify, DuplicatesAndDeadNodesGo) {
  EXPECT_THAT(afterSimplifying(R"((x: float32[4]) {
    k = float32[] {3}  l = float32[] {3}  a = Mul(x, k)  b = Mul(x, l)  dead = Exp(a)  y = Sub(a, b)  return y
  })"),
              ElementsAre("Mul", "Sub"));
}

TEST(Simplify, TwoRandomDrawsStayTwo) {
  const auto graph = parseGraph("() { a = RandomUniform() shape=[2]  b = RandomUniform() shape=[2]  return a, b }");
  simplify(*graph);
  EXPECT_THAT(labelsOf(*graph), ElementsAre("RandomUniform", "RandomUniform"));
}

TEST(Simplify, QuantizedArithmeticIsLeftAlone) {
  EXPECT_THAT(
      afterSimplifying("(x: int8(0.1,0)[4]) { one = int8(1,0)[] {1}  y = Mul(x, one) -> int8(0.3,0)  return y }"),
      ElementsAre("Mul"));
}

TEST(Simplify, FlipsBetweenSignedAndUnsignedCancelAcrossMoves) {
  const auto between = [](int zeroPoint) {
    return afterSimplifying(
        text("(x: float32[2,3]) { u = Quantize(x) to=uint8(0.1,130)  t = Transpose(u) permutation=[1,0]\n",
             "s = Quantize(t) to=int8(0.1,", zeroPoint, ")  a = Abs(s) -> int8(0.1,2)\n",
             "v = Quantize(a) to=uint8(0.1,130)  r = Reshape(v) shape=[6]  y = Dequantize(r)  return y }"));
  };
  EXPECT_THAT(between(2), ElementsAre("Quantize", "Transpose", "Abs", "Reshape", "Dequantize"));
  EXPECT_THAT(between(120), ElementsAre("Quantize", "Transpose", "Quantize", "Abs", "Reshape", "Dequantize"));
}

TEST(Simplify, ALoopLosesTheVariablesThatNothingNeeds) {
  EXPECT_THAT(afterSimplifying(R"((x: float32[2]) {
    zero = int32[] {0}  one = int32[] {1}  three = int32[] {3}
    i, sum, unused, fixed = While(zero, x, x, x) (i, s, u, f) { more = Less(i, three) return more }
        (i, s, u, f) { next = Add(i, one)  less = Sub(s, f)  wasted = Exp(u)  return next, less, wasted, f }
    return sum
  })"),
              ElementsAre("While", "Less", "Add", "Sub"));
}

TEST(Simplify, ALoopOnConstantsIsRun) {
  EXPECT_THAT(afterSimplifying(R"(() {
    one = int32[] {1}  limit = int32[] {100}
    y = While(one) (v) { more = Less(v, limit) return more } (v) { twice = Add(v, v) return twice }
    return y
  })"),
              IsEmpty());
}

TEST(Simplify, ARuleDoesNotFireIfTheTargetRefusesItsResult) {
  const TestTarget target(without({"Swish"}));
  const auto change = [&](Graph& graph) { simplify(graph, &target); };
  EXPECT_THAT(afterChange("(x: float32[4]) { s = Sigmoid(x)  y = Mul(x, s)  return y }", change),
              ElementsAre("Sigmoid", "Mul"));
}

TEST(Simplify, ANewNodeRemembersAllThatItReplaces) {
  const auto graph = parseGraph("(x: float32[4]) { e = Exp(x)  s = Sigmoid(e)  y = Mul(e, s)  return y }");
  simplify(*graph);
  EXPECT_THAT(graph->last()->origin, ElementsAre(1, 2));
}

TEST(Fuse, TransposesVanishIntoProductsAndWeights) {
  EXPECT_THAT(afterFusing("(a: float32[2,3,4], b: float32[2,5,4]) { t = Transpose(b) permutation=[0,2,1]  y = "
                          "MatMul(a, t)  return y }"),
              ElementsAre("MatMul"));
  EXPECT_THAT(afterFusing(R"((x: float32[n,2,3,4]) {
    w = float32[5,24] random  t = Transpose(x) permutation=[0,3,1,2]  f = Reshape(t) shape=[n,24]  y = Dense(f, w)  return y
  })"),
              ElementsAre("Reshape", "Dense"));
}

TEST(Fuse, AnAddTakesItsRelu) {
  EXPECT_THAT(afterFusing("(a: float32[4], b: float32[4]) { s = Add(a, b)  y = Clip(s) min=0  return y }"),
              ElementsAre("Add"));
}

}  // namespace
}  // namespace ferry
