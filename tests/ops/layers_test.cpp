#include "base/text.h"
#include "support/graphs.h"

namespace ferry {
namespace {

using testing::HasSubstr;

void expectResult(std::string_view body, const Ints& shape, const std::vector<double>& values, size_t output = 0) {
  SCOPED_TRACE(body);
  const Tensor actual = outputsOf(text("() {", body, "}")).at(output);
  expectClose(actual, Tensor::ofReals(actual.element(), shape, values));
}

std::string faultOf(std::string_view source) {
  return errorOf([&] { parseGraph(source); });
}

TEST(Conv, SlidesWithStridesDilationAndPadding) {
  expectResult(R"(x = float32[1,1,5] {1,2,3,4,5}  w = float32[1,2,1] {1,10}  b = float32[1] {100}
      y = Conv(x, w, b) strides=[2] dilations=[2] padBefore=[1] padAfter=[1] max=141  return y)",
               {1, 1, 3}, {120, 141, 104});
}

TEST(Conv, KeepsGroupsApart) {
  expectResult(R"(x = float32[1,1,1,4] {1,2,3,4}  w = float32[2,1,1,2] {1,10,100,1000}
      y = Conv(x, w) layout=channelsLast groups=2  return y)",
               {1, 1, 1, 2}, {21, 4300});
  expectResult(R"(x = float32[1,2,1,2] {1,2,3,4}  w = float32[2,1,2,1] {1,10,100,1000}
      y = Conv(x, w) groups=2 same=true  return y)",
               {1, 2, 1, 2}, {21, 2, 4300, 400});
}

TEST(ConvTranspose, CutsAndExtendsItsEdges) {
  expectResult(R"(x = float32[1,1,2] {1,2}  w = float32[1,3,1] {1,10,100}  b = float32[1] {0.5}
      y = ConvTranspose(x, w, b) strides=[2] dilations=[1] padBefore=[1] padAfter=[-1]  return y)",
               {1, 1, 5}, {10.5, 102.5, 20.5, 200.5, 0.5});
}

TEST(Conv, RefusesWhatDoesNotFit) {
  const auto with = [](std::string_view weights, std::string_view attributes) {
    return faultOf(text("(x: float32[1,4,5,5], w: float32", weights, ") { y = Conv(x, w) ", attributes, " return y }"));
  };
  EXPECT_THAT(with("[2,3,3,3]", ""), HasSubstr("4 channels"));
  EXPECT_THAT(with("[3,3,3,2]", "groups=2"), HasSubstr("2 groups"));
  EXPECT_THAT(with("[2,3,3,4]", "groups=0"), HasSubstr("0 groups"));
  EXPECT_THAT(with("[2,3,3,4]", "strides=[0,1]"), HasSubstr("strides"));
  EXPECT_THAT(with("[2,3,3,4]", "padAfter=[1]"), HasSubstr("pads"));
  EXPECT_THAT(with("[2,7,3,4]", ""), HasSubstr("covers 7"));
}

TEST(Pool, CountsPaddingButNotWhatRoundingAdds) {
  const auto pooled = [](std::string_view op, std::string_view flags) {
    return text("x = float32[1,1,4] {-1,-2,-3,-4}  y = ", op, "(x) kernel=[3] strides=[2] dilations=[1] ",
                "padBefore=[1] padAfter=[1] ", flags, " return y");
  };
  expectResult(pooled("MaxPool", ""), {1, 1, 2}, {-1, -2});
  expectResult(pooled("AveragePool", "roundsUp=true"), {1, 1, 3}, {-1.5, -3, -4});
  expectResult(pooled("AveragePool", "roundsUp=true countsPadding=true"), {1, 1, 3}, {-1, -3, -2});
}

TEST(Pool, DropsAWindowThatStartsInThePadding) {
  expectResult(R"(x = float32[1,1,3] {1,2,3}
      y = MaxPool(x) kernel=[2] strides=[2] dilations=[1] padBefore=[1] padAfter=[1] roundsUp=true  return y)",
               {1, 1, 2}, {1, 3});
}

TEST(MatMul, BroadcastsAndTransposes) {
  expectResult(
      "a = float32[2,2,1] {1,2,3,4}  b = float32[2,2] {1,10,100,1000} "
      "y = MatMul(a, b) transposeA=true transposeB=true  return y",
      {2, 1, 2}, {21, 2100, 43, 4300});
  expectResult("a = int32[1,2] {16777217,-1}  b = int32[2,2,1] {1,0,2,5}  y = MatMul(a, b)  return y", {2, 1, 1},
               {16777217, 33554429});
  expectResult(
      "x = float32[2] {1,2}  w = float32[2,2] {1,1,-1,-1}  b = float32[2] {1,1} "
      "y = Dense(x, w, b) min=0  return y",
      {2}, {4, 0});
}

TEST(Norms, FollowTheirFormulas) {
  const auto of = [](std::string_view op) { return text("x = float32[2] {3,4}  y = ", op, " return y"); };
  expectResult(of("Softmax(x)"), {2}, {0.268941, 0.731059});
  expectResult(of("Softmax(x) log=true"), {2}, {-1.313262, -0.313262});
  expectResult(of("StandardNorm(x, x, x) axes=[0] epsilon=0.75"), {2}, {1.5, 6});
  expectResult(of("RmsNorm(x) axes=[0] epsilon=3.5"), {2}, {0.75, 1});
  expectResult(of("L2Norm(x) axes=[0] epsilon=1"), {2}, {0.6, 0.8});
  expectResult(of("LocalResponseNorm(x) after=1 bias=0"), {2}, {0.6, 1});
}

TEST(Resize, PlacesItsSamples) {
  const auto of = [](std::string_view attributes) {
    return text("x = float32[2] {0,12}  y = Resize(x) shape=[4] ", attributes, " return y");
  };
  expectResult(of("method=linear"), {4}, {0, 3, 9, 12});
  expectResult(of("method=linear coordinates=asymmetric"), {4}, {0, 6, 12, 12});
  expectResult(of("method=linear coordinates=alignCorners"), {4}, {0, 4, 8, 12});
  expectResult(of("coordinates=asymmetric rounding=halfDown"), {4}, {0, 0, 12, 12});
  expectResult(of("coordinates=asymmetric rounding=halfUp"), {4}, {0, 12, 12, 12});
  expectResult(of("method=linear coordinates=cropAndResize cropBegin=[0.5] cropLength=[0.75] outsideValue=-1"), {4},
               {6, 9, 12, -1});
  expectResult("x = float32[4] {0,8,16,24}  y = Resize(x) shape=[2] method=linear antialias=true  return y", {2},
               {5, 19});
}

TEST(DepthToSpace, HasTwoChannelOrders) {
  const auto of = [](std::string_view flag) {
    return text("x = float32[1,8,1,1] {0,1,2,3,4,5,6,7}  y = DepthToSpace(x) block=2 ", flag, " return y");
  };
  expectResult(of(""), {1, 2, 2, 2}, {0, 2, 4, 6, 1, 3, 5, 7});
  expectResult(of("channelMajor=true"), {1, 2, 2, 2}, {0, 1, 2, 3, 4, 5, 6, 7});
  expectResult("x = float32[1,2,2,2] {0,2,4,6,1,3,5,7}  y = SpaceToDepth(x) block=2  return y", {1, 8, 1, 1},
               {0, 1, 2, 3, 4, 5, 6, 7});
}

TEST(Recurrent, StopsAtEachSequencesLength) {
  const std::string_view sums = R"(x = float32[3,2,1] {1,10,2,20,3,30}  w = float32[2,1,1] {1}  n = int32[2] {3,2}
      y, h = RNN(x, w, w, n) direction=both functions=[2,2] alphas=[0,0] betas=[0,0] present=[0,1,2,4]  return y, h)";
  expectResult(sums, {3, 2, 2, 1}, {1, 10, 6, 30, 3, 30, 5, 20, 6, 0, 3, 0});
  expectResult(sums, {2, 2, 1}, {6, 30, 6, 30}, 1);
}

TEST(NonMaxSuppression, DropsAnOverlapThatReachesTheThreshold) {
  const std::string boxes = "{0,0,1,2, 1,1,0,0, 5,5,6,6, 8,8,9,9}  t = float32[] {0.5}  u = float32[] {0.1} ";
  const std::string single = "b = float32[4,4] " + boxes +
                             "s = float32[4] {0.9,0.8,0.7,0.1}  i, k, n = NonMaxSuppression(b, s, t, u) limit=3 ";
  expectResult(single + "return i", {3}, {0, 2, 0});
  expectResult(single + "return k", {3}, {0.9, 0.7, 0});
  expectResult(single + "return n", {}, {2});
  expectResult("b = float32[1,4,4] " + boxes +
                   "s = float32[1,2,4] {0.9,0.9,0,0, 0,0,0.2,0.3}  y = BatchedNms(b, s, t, u) limit=9  return y",
               {4, 3}, {0, 0, 0, 0, 0, 1, 0, 1, 3, 0, 1, 2});
}

TEST(DetectionPostProcess, DecodesAndRanksBoxes) {
  const auto of = [](std::string_view flag) {
    return text(
        R"(e = float32[1,3,4] {0,0,0,0, 0,1,0,0, 10,0,0,0}  s = float32[1,3,3] {1,0.9,0.1, 1,0.2,0.8, 1,0.1,0.25}
        a = float32[3,4] {1,1,2,2, 1,1,2,2, 9,9,2,2}
        b, c, k, n = DetectionPostProcess(e, s, a) classes=2 maxDetections=3 scoreThreshold=0.25 overlapThreshold=0.5
        scales=[10,10,5,5] )",
        flag, " return b, c, k, n");
  };
  expectResult(of(""), {1, 3, 4}, {0, 0, 2, 2, 10, 8, 12, 10, 0, 0, 0, 0});
  expectResult(of(""), {1}, {2}, 3);
  expectResult(of("perClass=true"), {1, 3}, {0, 1, 1}, 1);
  expectResult(of("perClass=true"), {1, 3}, {0.9, 0.8, 0.25}, 2);
}

}  // namespace
}  // namespace ferry
