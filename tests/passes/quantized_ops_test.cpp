#include "passes/quantized_ops.h"

#include <algorithm>

#include "base/text.h"
#include "eval/interpreter.h"
#include "rewrite/staging.h"
#include "support/graphs.h"

namespace ferry {
namespace {

using testing::ElementsAre;

Labels afterRaising(std::string_view source) { return afterChange(source, raiseQuantizedOps); }

TEST(RaiseQuantized, ADenseLayerTakesItsIntegersAndABiasInTheirScale) {
  const auto checkBias = [](Graph& graph) {
    raiseQuantizedOps(graph);
    EXPECT_EQ(text(graph.last()->input(2)->element()), "int32([0.00390625,0.0078125],[0,0],0)");
  };
  EXPECT_THAT(afterChange(R"((q: int8(0.0625,3)[n,5]) {
    w = int8([0.0625,0.125],[0,0],0)[2,5] random  bias = float32[2] random
    x = Dequantize(q)  f = Dequantize(w)  d = Dense(x, f, bias)  y = Quantize(d) to=int8(0.05,-1)  return y
  })",
                          checkBias),
              ElementsAre("Dense"));
}

TEST(RaiseQuantized, AMoveKeepsItsScaleAndIsThenRequantized) {
  EXPECT_THAT(afterRaising("(q: int8(0.1,0)[2,3]) { x = Dequantize(q)  r = Reshape(x) shape=[6]  y = Quantize(r) "
                           "to=int8(0.2,0)  return y }"),
              ElementsAre("Reshape", "Quantize"));
}

TEST(RaiseQuantized, AnOpWithAFloatOperandOrAnotherUserStaysFloat) {
  EXPECT_THAT(afterRaising("(q: int8(0.1,0)[3], z: float32[3]) { x = Dequantize(q)  s = Add(x, z)  y = Quantize(s) "
                           "to=int8(0.2,0)  return y }"),
              ElementsAre("Dequantize", "Add", "Quantize"));
  EXPECT_THAT(afterRaising(
                  "(q: int8(0.1,0)[3]) { x = Dequantize(q)  s = Exp(x)  y = Quantize(s) to=int8(0.2,0)  return y, s }"),
              ElementsAre("Dequantize", "Exp", "Quantize"));
}

TEST(RaiseQuantized, AConstantThatTheIntegersCannotHoldKeepsItsOpFloat) {
  const auto padWith = [](int fill) {
    return afterRaising(text("(q: uint8(0.01,0)[3]) { x = Dequantize(q)  f = float32[] {", fill,
                             "}  p = Pad(x, f) before=[1] after=[1]  y = Quantize(p) to=uint8(0.1,128)  return y }"));
  };
  EXPECT_THAT(padWith(1), ElementsAre("Pad", "Quantize"));
  EXPECT_THAT(padWith(-5), ElementsAre("Dequantize", "Pad", "Quantize"));
  EXPECT_THAT(afterRaising(R"((q: int8(1,0)[1,2]) {
    w = int8(1,0)[1,2] {0}  bias = float32[1] {0.4}  x = Dequantize(q)  f = Dequantize(w)  d = Dense(x, f, bias)  y = Quantize(d) to=int8(0.01,0)  return y
  })"),
              testing::Contains("Dequantize"));
}

TEST(Dequantize, ClipsEachChannelToItsOwnRange) {
  const auto graph =
      parseGraph("(x: float32[2]) { q = Quantize(x) to=uint8([1,1],[0,9],0)  y = Dequantize(q)  return y }");
  dequantize(*graph);
  EXPECT_THAT(run(*graph, {Tensor::ofReals(DType::Float32, {2}, {-1.5})})[0].reals(), ElementsAre(0, -1.5));
}

TEST(Dequantize, KeepsTheReluThatARangeImplies) {
  const auto graph =
      parseGraph("(q: int8(0.1,0)[2]) { w = int8(0.5,0)[2] {-2, 1}  y = Add(q, w) -> uint8(0.1,0)  return y }");
  dequantize(*graph);
  EXPECT_TRUE(std::ranges::none_of(graph->nodes(), [](const Node* node) { return touchesQuantized(*node); }));
  EXPECT_THAT(run(*graph, {Tensor::ofReals(DType::Float32, {2}, {0.125, 0.125})})[0].reals(), ElementsAre(0, 0.625));
}

}  // namespace
}  // namespace ferry
