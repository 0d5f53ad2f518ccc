#include "eval/interpreter.h"
#include "ops/attributes/clamp.h"
#include "ops/conversion.h"
#include "passes/legalise.h"
#include "rewrite/staging.h"
#include "support/limits.h"

namespace ferry {
namespace {

using testing::Contains;
using testing::HasSubstr;

// Computes in one type only, and casts between all.
TestTarget::Judge only(DType dtype) {
  return [=](const Node& node) -> Verdict {
    if (node.is<Cast>() || node.inputs().back()->dtype() == dtype) return std::nullopt;
    return Refusal{Limit::ElementType, "not in this type", dtype};
  };
}

TestTarget::Judge lackingCast(DType from, DType to) {
  return refusing("Cast", {Limit::ElementType},
                  [=](const Node& node) { return node.input()->dtype() == from && node.output()->dtype() == to; });
}

std::string problemOf(std::string_view source, const TestTarget::Judge& judge,
                      Narrowing narrowing = Narrowing::WhereSafe) {
  const std::vector<Problem> problems = legalise(*parseGraph(source), TestTarget(judge), narrowing);
  return problems.empty() ? "" : problems[0].reason.plain();
}

Labels onTrust(std::string_view source, const TestTarget::Judge& judge) {
  const auto change = [&](Graph& graph) {
    EXPECT_TRUE(legalise(graph, TestTarget(judge), Narrowing::OnTrust).empty());
  };
  return afterChange(source, change);
}

std::vector<double> resultFor(std::string_view source, const TestTarget::Judge& judge, const Tensor& input) {
  const auto graph = parseGraph(source);
  EXPECT_TRUE(legalise(*graph, TestTarget(judge)).empty());
  return run(*graph, {input})[0].reals();
}

TEST(ElementTypes, AChainIsCastOnlyAtItsEnds) {
  EXPECT_EQ(onTrust("(x: float64[3]) { a = Exp(x) y = Neg(a) return y }", only(DType::Float32)),
            (Labels{"Cast", "Exp", "Neg", "Cast"}));
  EXPECT_EQ(onTrust("(x: int64[3]) { a = Neg(x) y = Mul(a, a) return y }", only(DType::Int32)),
            (Labels{"Cast", "Neg", "Mul", "Cast"}));
}

TEST(ElementTypes, ALossyNarrowingNamesItsOption) {
  EXPECT_THAT(problemOf("(x: float64[3]) { y = Exp(x) return y }", only(DType::Float32)), HasSubstr("allow=32-bit"));
  EXPECT_THAT(problemOf("(x: int64[3]) { y = Mul(x, x) return y }", only(DType::Int32)), HasSubstr("allow=32-bit"));
}

TEST(ElementTypes, SmallIntegersStillWrapAtEachStep) {
  EXPECT_EQ(resultFor("(x: uint8[1]) { two = uint8[] {2} a = Add(x, x) y = Div(a, two) return y }", only(DType::Int32),
                      Tensor::ofInts(DType::UInt8, {1}, {200})),
            std::vector<double>{72});
}

TEST(ElementTypes, UInt32KeepsItsOrder) {
  EXPECT_EQ(resultFor("(x: uint32[2]) { c = uint32[] {5} y = Max(x, c) return y }", only(DType::Int32),
                      Tensor::ofInts(DType::UInt32, {2}, {4'000'000'000, 1})),
            (std::vector<double>{4e9, 5}));
  EXPECT_NE(problemOf("(x: uint32[2]) { y = Div(x, x) return y }", only(DType::Int32)), "");
}

TEST(ElementTypes, FloatsStandInOnlyWhereTheyAreExact) {
  EXPECT_EQ(lowered("x: int16[3]", "y = ReduceMax(x) axes=[0]", only(DType::Float32)),
            (Labels{"Cast", "ReduceMax", "Cast"}));
  EXPECT_EQ(lowered("x: bool[3]", "y = Tile(x) repeats=[2]", only(DType::Float32)), (Labels{"Cast", "Tile", "Cast"}));
  EXPECT_NE(problemOf("(x: int32[2]) { y = Add(x, x) return y }", only(DType::Float32)), "");
}

TEST(ElementTypes, AWideConstantIsRefusedUnlessItIsABound) {
  const auto judge = only(DType::Int32);
  EXPECT_NE(problemOf("(x: int64[2]) { c = int64[] {1e12} y = Add(x, c) return y }", judge, Narrowing::OnTrust), "");
  EXPECT_THAT(onTrust("(x: int64[2]) { c = int64[] {1e19} y = Min(x, c) return y }", judge), Contains("Min"));
}

TEST(ElementTypes, AHashIsNotNarrowed) {
  const auto judge = only(DType::Int32);
  EXPECT_NE(problemOf("(x: int64[2]) { p = int64[] {1000003} y = Mul(x, p) return y }", judge, Narrowing::OnTrust), "");
  EXPECT_THAT(onTrust("(x: int64[2]) { stride = int64[] {65536} y = Mul(x, stride) return y }", judge),
              Contains("Mul"));
}

TEST(ElementTypes, Indices) {
  const Refusal narrow{Limit::IndexType, "", DType::Int32};
  const auto isWide = [](const Node& node) {
    return node.inputs().back()->dtype() == DType::Int64 || node.output()->dtype() == DType::Int64;
  };
  EXPECT_EQ(lowered("x: float32[3], i: int64[2]", "y = Gather(x, i)", refusing("Gather", narrow, isWide)),
            (Labels{"Cast", "Gather"}));
  EXPECT_EQ(lowered("x: float32[3,4]", "y = ArgMax(x)", refusing("ArgMax", narrow, isWide)),
            (Labels{"ArgMax", "Cast"}));
}

TEST(ElementTypes, MissingCasts) {
  EXPECT_EQ(lowered("x: int8[9]", "y = Cast(x) to=int64", lackingCast(DType::Int8, DType::Int64)),
            (Labels{"Reinterpret", "Dequantize", "Cast"}));
  EXPECT_EQ(lowered("x: float32[9]", "y = Cast(x) to=bool", lackingCast(DType::Float32, DType::Bool)),
            Labels{"NotEqual"});
  EXPECT_EQ(resultFor("(x: int32[2]) { y = Cast(x) to=int8 return y }", lackingCast(DType::Int32, DType::Int8),
                      Tensor::ofInts(DType::Int32, {2}, {200, -129})),
            (std::vector<double>{-56, 127}));
}

constexpr std::string_view quantizedPair = "a: uint8(0.02,120)[9], b: uint8(0.03,100)[9]";

TEST(QuantizedTypes, UnsignedOpsRunAsSigned) {
  const auto judge =
      refusing("Add", {Limit::Quantization}, [](const Node& node) { return node.input()->dtype() == DType::UInt8; });
  EXPECT_EQ(lowered(quantizedPair, "s = Add(a, b) -> uint8(0.05,128) y = Add(s, s) -> uint8(0.1,128)", judge),
            (Labels{"Quantize", "Quantize", "Add", "Add", "Quantize"}));
}

TEST(QuantizedTypes, PartsTakeTheResultsScale) {
  const auto differ = [](const Node& node) { return node.input(0)->element() != node.input(1)->element(); };
  EXPECT_EQ(
      lowered(quantizedPair, "y = Concat(a, b) -> uint8(0.03,100)", refusing("Concat", {Limit::Quantization}, differ)),
      (Labels{"Quantize", "Concat"}));
}

TEST(QuantizedTypes, FloatsAreTheLastResort) {
  EXPECT_EQ(
      lowered(quantizedPair, "y = Exp(a) -> uint8(0.03,0)", refusing("Exp", {Limit::Quantization}, touchesQuantized)),
      (Labels{"Dequantize", "Exp", "Quantize"}));
}

TEST(QuantizedTypes, ATargetMayAskForFloatsAtOnce) {
  const auto isUnsigned8 = [](const Node& node) { return node.input()->dtype() == DType::UInt8; };
  EXPECT_EQ(lowered(quantizedPair, "y = Exp(a) -> uint8(0.03,0)",
                    refusing("Exp", {Limit::Quantization, "", DType::Other}, isUnsigned8)),
            (Labels{"Dequantize", "Exp", "Quantize"}));
}

TEST(QuantizedTypes, WeightsThatMustBeConstantAreExpanded) {
  const auto judge = refusing("Mul", {Limit::NotConstant}, [](const Node& node) { return !node.input(1)->constant(); });
  EXPECT_EQ(lowered("x: float32[2]", "w = int8(0.5,1)[2] {4, 5} d = Dequantize(w) y = Mul(x, d)", judge),
            Labels{"Mul"});
}

TEST(QuantizedTypes, AnActivationSplitsOffOrVanishes) {
  const auto judge =
      refusing("Add", {Limit::Activation}, [](const Node& node) { return activationOf(node.op()) != Clamp(); });
  EXPECT_EQ(lowered(quantizedPair, "y = Add(a, b) min=0 -> uint8(0.05,128)", judge), (Labels{"Add", "Clip"}));
  EXPECT_EQ(lowered(quantizedPair, "y = Add(a, b) min=0 -> uint8(0.05,0)", judge), Labels{"Add"});
}

TEST(QuantizedTypes, WithoutAnyKernel) {
  const auto judge = without({"Quantize", "Dequantize"});
  EXPECT_EQ(lowered("x: float32[2]", "w = int8([0.5,2],[0,1],0)[2] {4, 5} d = Dequantize(w) y = Mul(x, d)", judge),
            Labels{"Mul"});
  EXPECT_THAT(lowered("x: float32[4,2]", "q = Quantize(x) to=int8([0.01,0.2],[0,1],1) y = Dequantize(q)", judge),
              Contains("Round"));
}

}  // namespace
}  // namespace ferry
