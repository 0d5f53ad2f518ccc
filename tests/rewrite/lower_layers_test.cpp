#include <algorithm>

#include "base/text.h"
#include "ops/convolution.h"
#include "ops/detection.h"
#include "ops/linear.h"
#include "ops/normalization.h"
#include "ops/pooling.h"
#include "ops/recurrent.h"
#include "ops/resampling.h"
#include "support/graphs.h"

namespace ferry {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::IsSupersetOf;
using testing::Not;

// A target that refuses ops of one struct, where `breaks` says so.
template <class T>
TestTarget::Judge refusing(Refusal refusal, std::function<bool(const T&, const Node&)> breaks) {
  return
      [=](const Node& node) { return node.is<T>() && breaks(*node.as<T>(), node) ? Verdict(refusal) : std::nullopt; };
}

// Channels-last images, `same` or no padding, and neither groups nor dilation.
Verdict plainImages(const Node& node) {
  if (!layoutOf(node.op())) return std::nullopt;
  if (layoutOf(node.op()) != Layout::ChannelsLast) return Refusal{Limit::Layout};
  if (node.input()->rank() != 4) return Refusal{.limit = Limit::Rank, .minRank = 4, .maxRank = 4};
  const auto* pool = node.as<Pool>();
  const auto* conv = node.as<Conv>();
  const auto* transposed = node.as<ConvTranspose>();
  const Window& window = pool ? pool->window : conv ? conv->window : transposed->window;
  if (!pool && (conv ? conv->groups : transposed->groups) > 1) return Refusal{Limit::Groups};
  if (window.isDilated()) return Refusal{Limit::Dilation};
  if ((window.isPadded() && !window.same) || (pool && (pool->roundsUp || pool->countsPadding)))
    return Refusal{Limit::Padding};
  if (!pool && node.inputs().size() < 3) return Refusal{Limit::MissingOperand};
  if (!pool && !node.input(1)->constant()) return Refusal{Limit::NotConstant};
  return std::nullopt;
}

// As plainImages, with groups for a Conv.
Verdict groupedImages(const Node& node) {
  const Verdict verdict = plainImages(node);
  return verdict && verdict->limit == Limit::Groups && node.is<Conv>() ? std::nullopt : verdict;
}

std::string layer(std::string_view op, std::string_view input, std::string_view weights, std::string_view attributes) {
  return text("(x: ", input, ") { w = ", weights, " random  y = ", op, "(x, w) ", attributes, " return y }");
}

std::string single(std::string_view op, std::string_view input, std::string_view attributes) {
  return text("(x: ", input, ") { y = ", op, "(x) ", attributes, " return y }");
}

constexpr std::string_view line = "strides=[2] dilations=[2] padBefore=[1] padAfter=[2] ";
constexpr std::string_view volume = "strides=[2,1,2] dilations=[1,2,1] padBefore=[1,0,1] padAfter=[0,1,1] ";

TEST(LowerConv, PrefersSameToAPad) {
  const auto padded = [](std::string_view input, std::string_view attributes) {
    return afterLegalising(layer("Conv", input, "float32[4,3,3,2]", text("layout=channelsLast ", attributes)),
                           plainImages);
  };
  EXPECT_THAT(padded("float32[1,h,w,2]", "padBefore=[1,1] padAfter=[1,1]"), ElementsAre("Conv"));
  EXPECT_THAT(padded("float32[1,7,7,2]", "strides=[2,2] padBefore=[1,1] padAfter=[1,1]"), ElementsAre("Conv"));
  EXPECT_THAT(padded("float32[1,8,8,2]", "strides=[2,2] padBefore=[1,1] padAfter=[1,1]"), ElementsAre("Pad", "Conv"));
  EXPECT_THAT(padded("float32[1,h,w,2]", "strides=[2,2] padAfter=[1,1]"), ElementsAre("Pad", "Conv"));
}

TEST(LowerConv, SpellsOutSame) {
  const auto judge = refusing<Conv>({Limit::Attribute}, [](const Conv& conv, const Node&) { return conv.window.same; });
  const auto with = [&](std::string_view weights) {
    return afterLegalising(layer("Conv", "float32[1,2,h,w]", weights, "strides=[2,2] same=true"), judge);
  };
  EXPECT_THAT(with("float32[3,2,4,2]"), ElementsAre("Conv"));
  EXPECT_THAT(with("float32[3,3,3,2]"), ElementsAre("Pad", "Conv"));
}

TEST(LowerConv, ReachesPlainImagesFromEveryForm) {
  for (const std::string_view op : {"Conv", "ConvTranspose"}) {
    for (const auto judge : {plainImages, groupedImages}) {
      afterLegalising(layer(op, "float32[n,4,l]", "float32[6,3,2]", text(line, "groups=2 min=0")), judge);
      afterLegalising(layer(op, "float32[2,6,5,4]", "float32[12,2,3,1]", "strides=[2,1] padAfter=[0,1] groups=6"),
                      judge);
      afterLegalising(layer(op, "float32[n,2,d,5,4]", "float32[3,3,2,2,2]", text(volume, "max=1")), judge);
      afterLegalising(layer(op, "float32[2,4,4,4,4]", "float32[4,2,2,2,2]", text(volume, "groups=2 max=1")), judge);
    }
  }
}

TEST(LowerConv, StaysQuantized) {
  const std::string_view weights = "int8([0.01,0.02,0.03,0.04],0,0)";
  for (const std::string_view op : {"Conv", "ConvTranspose"}) {
    const auto lowered = [&](std::string_view input, std::string_view kernel, std::string_view attributes) {
      return afterLegalising(
          layer(op, text("int8(0.02,-5)", input), text(weights, kernel), text(attributes, " -> int8(0.05,3)")),
          plainImages);
    };
    EXPECT_THAT(lowered("[1,4,9]", "[4,3,2]", text(line, "groups=2")), Not(Contains("Dequantize")));
    EXPECT_THAT(lowered("[1,2,4,5,4]", "[4,2,2,2,2]", volume), Not(Contains("Dequantize")));
  }
}

TEST(LowerConv, RepeatsChannelsForADepthMultiplier) {
  const auto judge = refusing<Conv>(
      {Limit::Groups}, [](const Conv& conv, const Node& node) { return node.input(1)->dim(0) != conv.groups; });
  EXPECT_THAT(afterLegalising(layer("Conv", "float32[1,3,4,4]", "float32[6,2,2,1]", "groups=3"), judge),
              ElementsAre("Gather", "Conv"));
}

TEST(LowerConv, MultipliesPatchesByComputedWeights) {
  const auto judge =
      refusing<Conv>({Limit::NotConstant}, [](const Conv&, const Node& node) { return !node.input(1)->constant(); });
  EXPECT_THAT(afterLegalising(R"((x: float32[n,4,h,5], w: float32[6,3,2,2], b: float32[6]) {
      y = Conv(x, w, b) groups=2 strides=[2,1] dilations=[1,2] padBefore=[1,0] min=0  return y })",
                              judge),
              Contains("MatMul"));
}

TEST(LowerConv, AddsTheBiasApart) {
  const auto judge = refusing<ConvTranspose>(
      {Limit::ExtraOperand}, [](const ConvTranspose&, const Node& node) { return node.inputs().size() > 2; });
  EXPECT_THAT(afterLegalising(R"((x: float32[1,3,3,3]) { w = float32[3,2,2,3] random  b = float32[3] random
      y = ConvTranspose(x, w, b) min=0  return y })",
                              judge),
              ElementsAre("ConvTranspose", "Add", "Clip"));
}

TEST(LowerConvTranspose, ExtendsItsInputForNegativePadding) {
  EXPECT_THAT(afterLegalising(R"((x: float32[1,h,3,2]) { w = float32[3,2,3,2] random  b = float32[3] random
      y = ConvTranspose(x, w, b) layout=channelsLast strides=[3,2] padBefore=[-1,1] padAfter=[-4,0]  return y })",
                              plainImages),
              ElementsAre("Pad", "ConvTranspose", "Slice"));
}

TEST(LowerPool, ReachesPlainImagesFromEveryForm) {
  for (const std::string_view op : {"MaxPool", "AveragePool"})
    for (const std::string_view flags :
         {"", "roundsUp=true", "countsPadding=true", "roundsUp=true countsPadding=true"}) {
      for (const std::string_view input : {"float32[2,3,6,7]", "float32[n,2,h,w]"}) {
        afterLegalising(
            single(op, input, text("kernel=[3,3] strides=[2,3] padBefore=[1,2] padAfter=[1,0] min=0 ", flags)),
            plainImages);
        afterLegalising(single(op, input, text("kernel=[2,1] strides=[2,2] dilations=[1,3] ", flags)), plainImages);
      }
      afterLegalising(single(op, "float32[1,2,l]", text("kernel=[3] ", line, flags)), plainImages);
      afterLegalising(single(op, "float32[2,3,d,5,4]", text("kernel=[2,2,3] ", volume, flags)), plainImages);
    }
}

TEST(LowerPool, RoundsUpAsSameForAnySize) {
  EXPECT_THAT(afterLegalising(
                  single("MaxPool", "float32[1,h,w,2]", "layout=channelsLast kernel=[2,2] strides=[2,2] roundsUp=true"),
                  plainImages),
              ElementsAre("MaxPool"));
}

TEST(LowerPool, StaysQuantized) {
  const std::string_view attributes =
      "layout=channelsLast kernel=[3,3] strides=[2,2] padBefore=[1,1] padAfter=[1,1] -> int8(0.02,7)";
  EXPECT_THAT(afterLegalising(single("MaxPool", "int8(0.02,7)[1,6,6,2]", attributes), plainImages),
              ElementsAre("Pad", "MaxPool"));
  EXPECT_THAT(afterLegalising(single("AveragePool", "int8(0.02,7)[1,6,6,2]", attributes), plainImages),
              ElementsAre("AveragePool", "Slice"));
}

TEST(LowerMatMul, MeetsEachLimit) {
  const auto product = [](std::string_view a, std::string_view b, const TestTarget::Judge& judge) {
    return afterLegalising(
        text("(a: ", a, ", b: ", b, ") { y = MatMul(a, b) transposeA=true transposeB=true  return y }"), judge);
  };
  const auto flagged =
      refusing<MatMul>({Limit::Attribute}, [](const MatMul& op, const Node&) { return op.transposeA; });
  EXPECT_THAT(product("float32[3,3]", "float32[3,3]", flagged), ElementsAre("Transpose", "MatMul"));
  const auto ranked = refusing<MatMul>({.limit = Limit::Rank, .minRank = 3, .maxRank = 3},
                                       [](const MatMul&, const Node& node) { return node.output()->rank() != 3; });
  product("float32[n,1,3,2]", "float32[2,4,3]", ranked);
  product("float32[3,2]", "float32[4,3]", ranked);
  const auto unequal = refusing<MatMul>({Limit::Broadcast}, [](const MatMul&, const Node& node) {
    return node.input(0)->rank() != node.input(1)->rank();
  });
  EXPECT_THAT(product("float32[n,3,2]", "float32[4,3]", unequal), Not(Contains("Broadcast")));
  EXPECT_THAT(product("float32[3,2]", "float32[n,4,3]", unequal), Contains("Broadcast"));
  EXPECT_THAT(product("float32[n,3,2]", "float32[4,3]", without({"MatMul"})), Contains("Dense"));
  EXPECT_THAT(product("int32[n,3,2]", "int32[n,4,3]", without({"MatMul"})), Contains("ReduceSum"));
}

TEST(LowerDense, FlattensItsRows) {
  const auto judge =
      refusing<Dense>({Limit::Rank}, [](const Dense&, const Node& node) { return node.input()->rank() != 2; });
  EXPECT_THAT(afterLegalising(layer("Dense", "int8(0.02,1)[n,2,3]", "int8(0.01,0)[4,3]", "-> int8(0.05,0)"), judge),
              ElementsAre("Reshape", "Dense", "Reshape"));
}

TEST(LowerNorm, AddsAndRemovesItsAffinePart) {
  const auto withOperands = [](Limit limit, size_t count) {
    return refusing<Normalize>({limit},
                               [=](const Normalize&, const Node& node) { return node.inputs().size() != count; });
  };
  const std::string_view affine = R"((x: float32[2,3], s: float32[3], b: float32[3]) {
      y = StandardNorm(x, s, b) axes=[1] epsilon=0.1  return y })";
  EXPECT_THAT(afterLegalising(affine, withOperands(Limit::ExtraOperand, 2)), ElementsAre("StandardNorm", "Add"));
  EXPECT_THAT(afterLegalising(affine, withOperands(Limit::NotConstant, 1)), ElementsAre("StandardNorm", "Mul", "Add"));
  EXPECT_THAT(afterLegalising(single("RmsNorm", "float32[2,3]", "axes=[1]"), withOperands(Limit::MissingOperand, 3)),
              ElementsAre("RmsNorm"));
}

// Channels-last images, TensorFlow's nearest, and half-pixel linear.
Verdict fewResizes(const Node& node) {
  const auto* resize = node.as<Resize>();
  if (!resize) return std::nullopt;
  if (node.input()->rank() != 4) return Refusal{.limit = Limit::Rank, .minRank = 4, .maxRank = 4};
  if (!std::ranges::includes(Ints{1, 2}, resize->resizedAxes(node.input()->shape()))) return Refusal{Limit::Layout};
  const Resize nearest{.shape = resize->shape,
                       .coordinates = Resize::Coordinates::Asymmetric,
                       .rounding = Resize::Rounding::Floor,
                       .multiplies = true};
  const Resize linear{.shape = resize->shape, .method = Resize::Method::Linear};
  return node.op() == nearest || node.op() == linear ? Verdict() : Refusal{Limit::Attribute};
}

Labels afterResizing(std::string_view input, std::string_view attributes) {
  return afterLegalising(single("Resize", text("float32", input), attributes), fewResizes);
}

TEST(LowerResize, RespellsWhereThePixelsAgree) {
  const auto stays = ElementsAre("Resize");
  EXPECT_THAT(afterResizing("[1,h,w,2]", "shape=[1,h*2,w*3,2] scales=[1,2,3,1]"), stays);
  EXPECT_THAT(afterResizing("[1,h,w,2]", "shape=[1,h*2,w,2] method=linear coordinates=pytorchHalfPixel"), stays);
  EXPECT_THAT(afterResizing("[1,h,w,2]", "shape=[1,7,9,2] method=linear coordinates=pytorchHalfPixel"), stays);
  EXPECT_THAT(afterResizing("[1,4,6,2]", "shape=[1,6,9,2] scales=[1,1.5,1.5,1] method=linear antialias=true"), stays);
}

TEST(LowerResize, GathersWhereTheyDiffer) {
  const auto goes = Not(Contains("Resize"));
  EXPECT_THAT(afterResizing("[1,4,4,2]", "shape=[1,1,4,2] method=linear coordinates=pytorchHalfPixel"), goes);
  EXPECT_THAT(afterResizing("[1,h,4,2]", "shape=[1,h/2,4,2] scales=[1,0.5,1,1] method=linear"), goes);
  EXPECT_THAT(afterResizing("[1,h,4,2]", "shape=[1,2,4,2] method=linear antialias=true"), goes);
  EXPECT_THAT(afterResizing("[1,h,w,2]", "shape=[1,h*2,w*2,2] method=cubic"), goes);
  // 23 / (46 / 14) and 23 * (14 / 46) lie on either side of 7.
  EXPECT_THAT(afterResizing("[1,14,1,1]", "shape=[1,46,1,1] coordinates=asymmetric rounding=floor"), goes);
}

TEST(LowerResize, RepeatsByWholeFactors) {
  const auto lowered = [](std::string_view attributes) {
    return afterLegalising(single("Resize", "float32[2,h,w,3]", attributes), without({"Resize"}));
  };
  EXPECT_THAT(lowered("shape=[2,h*2,w*3,3]"), Contains("Concat").Times(2));
  EXPECT_THAT(lowered("shape=[2,h*2,w*3,3] rounding=ceil"), Contains("Gather").Times(2));
}

TEST(LowerResize, MakesImagesOfOtherAxes) {
  EXPECT_THAT(afterResizing("[n,2,3,3]", "shape=[n,2,5,4] method=linear"),
              ElementsAre("Transpose", "Resize", "Transpose"));
  EXPECT_THAT(afterResizing("[2,3,l]", "shape=[2,3,7] method=linear"), Contains("Resize").Times(1));
  EXPECT_THAT(afterResizing("[n,2,3,4,5]", "shape=[n,2,6,7,8] method=linear"), Contains("Resize").Times(2));
  EXPECT_THAT(afterResizing("[2,3,4,5]", "shape=[3,3,4,7] method=linear"), Contains("Resize").Times(2));
}

TEST(LowerDepthToSpace, ShufflesWithTheChannelsLast) {
  const auto judge =
      refusing<DepthToSpace>({Limit::Attribute}, [](const DepthToSpace& op, const Node&) { return op.channelMajor; });
  const std::string_view attributes = "block=2 channelMajor=true";
  EXPECT_THAT(afterLegalising(single("DepthToSpace", "float32[n,4,2,3]", attributes), judge),
              ElementsAre("DepthToSpace"));
  afterLegalising(single("DepthToSpace", "float32[n,12,h,2]", attributes), judge);
  for (const std::string_view op : {"DepthToSpace", "SpaceToDepth"})
    afterLegalising(single(op, "float32[2,8,4,6]", "block=2"), [](const Node& node) -> Verdict {
      if (!layoutOf(node.op())) return std::nullopt;
      return Refusal{layoutOf(node.op()) == Layout::ChannelsFirst ? Limit::Layout : Limit::Op};
    });
}

std::string lstm(std::string_view steps) {
  return text("(x: float32[", steps, R"(,2,3]) { w = float32[1,8,3] random  r = float32[1,8,2] random
      y, h, c = LSTM(x, w, r) direction=reverse  return y, h, c })");
}

TEST(LowerRecurrent, LoopsOverManyStepsIfTheTargetCan) {
  EXPECT_THAT(afterLegalising(lstm("3"), without({"LSTM"})), Not(Contains("While")));
  EXPECT_THAT(afterLegalising(lstm("t"), without({"LSTM"})), Contains("While"));
  EXPECT_THAT(afterLegalising(lstm("40"), without({"LSTM"})), Contains("While"));
  EXPECT_THAT(afterLegalising(lstm("40"), without({"LSTM", "While"})), Contains("Tanh").Times(80));
}

TEST(LowerRecurrent, StaysWholeForANarrowerTarget) {
  const auto judge = [](const Node& node) -> Verdict {
    if (!node.is<Recurrent>()) return std::nullopt;
    if (node.as<Recurrent>()->direction == Recurrent::Direction::Reverse) return Refusal{Limit::Axis};
    return node.inputs().size() < 6 ? Refusal{Limit::MissingOperand} : Verdict();
  };
  EXPECT_THAT(afterLegalising(lstm("t"), judge), ElementsAre("Slice", "LSTM", "Slice"));
}

TEST(LowerSuppression, UsesTheBatchedForm) {
  const auto judge =
      refusing<NonMaxSuppression>({Limit::Rank}, [](const NonMaxSuppression&, const Node&) { return true; });
  EXPECT_THAT(afterLegalising(R"((b: float32[20,4], s: float32[20]) { t = float32[] {0.1}
      i, k, n = NonMaxSuppression(b, s, t, t) limit=15  return i, k, n })",
                              judge),
              IsSupersetOf({"BatchedNms", "Pad"}));
}

}  // namespace
}  // namespace ferry
