#include "passes/quantize/quantize.h"
#include "passes/quantize/ends.h"

#include <algorithm>

#include "base/text.h"
#include "eval/distance.h"
#include "eval/interpreter.h"
#include "ir/core_ops.h"
#include "ir/invariants.h"
#include "ir/noise.h"
#include "passes/quantize/compress.h"
#include "passes/quantize/histogram.h"
#include "passes/simplify.h"
#include "support/graphs.h"

namespace ferry {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::Not;

constexpr std::string_view network = R"((x: float32[4,32]) {
  w = float32[48,32] random  b = float32[48] random  v = float32[8,48] random
  hidden = Dense(x, w, b) min=0
  gate = Sigmoid(hidden)
  gated = Mul(hidden, gate)
  y = Dense(gated, v)
  return y
})";

const NodeFilter nothing = [](const Node&) { return false; };

std::vector<Tensor> sample(size_t index) { return {noise(DType::Float32, {4, 32}, 0, 1, index)}; }

QuantizationRequest requestFor(DType activations, std::optional<double> mostError = {}) {
  return {.activations = activations,
          .staysFloat = nothing,
          .isInNorm = nothing,
          .mostError = mostError,
          .wantsIntegers = true};
}

struct Quantized {
  std::unique_ptr<Graph> graph;
  QuantizationResult result;
  double error;  // on a sample that calibration did not see
};

Quantized quantized(DType dtype, const TestTarget::Judge& judge = without({}), std::optional<double> mostError = {}) {
  auto graph = parseGraph(network);
  for (Node* node : graph->nodes()) node->origin = {static_cast<uint32_t>(node->id())};
  const Tensor expected = run(*graph, sample(100))[0];
  const QuantizationResult result =
      quantize(*graph, {32, sample}, TestTarget(judge), requestFor(dtype, mostError)).alone();
  checkInvariants(*graph);
  simplify(*graph);
  const double error = distance(run(*graph, sample(100))[0], expected, Measure::L2);
  return {std::move(graph), result, error};
}

TEST(Quantize, LeavesNoFloatOpInsideAndPredictsItsError) {
  const auto [graph, result, error] = quantized(DType::Int8);
  EXPECT_THAT(labelsOf(*graph), ElementsAre("Quantize", "Dense", "Sigmoid", "Mul", "Dense", "Dequantize"));
  EXPECT_EQ(text(graph->nodes()[2]->output()->element()), "int8(0.00390625,-128)");
  EXPECT_LT(error, 0.02);
  EXPECT_NEAR(result.error, error, error / 2);
  EXPECT_TRUE(std::ranges::is_sorted(result.layers, std::greater(), &QuantizationResult::Layer::error));
}

std::unique_ptr<Graph> quantizedFrom(const std::string& body, double* error = nullptr) {
  auto graph = parseGraph("(x: float32[4,32]) { w = float32[32,32] random  " + body + "  return y }");
  simplify(*graph);
  const Tensor expected = run(*graph, sample(100))[0];
  quantize(*graph, {32, sample}, TestTarget(without({})), requestFor(DType::Int8)).alone();
  simplify(*graph);
  if (error) *error = distance(run(*graph, sample(100))[0], expected, Measure::L2);
  return graph;
}

const Quantization& resultOf(const Graph& graph, size_t node) {
  return *graph.nodes()[node]->output()->element().quantization;
}

TEST(Quantize, NoStepsAreSpentWhereTheNextOpNoLongerChanges) {
  const auto graph = quantizedFrom("k = float32[] {20}  d = Dense(x, w)  s = Mul(d, k)  y = HardSwish(s)");
  const Quantization& sums = resultOf(*graph, 1);
  EXPECT_NEAR(static_cast<double>(-128 - sums.zeroPoints[0]) * sums.scales[0], -3, sums.scales[0]);
}

TEST(Quantize, AddingANumberOnlyMovesTheZeroPoint) {
  const auto graph = quantizedFrom("d = Dense(x, w)  g = Gelu(d)  k = float32[] {-0.77}  y = Add(g, k)");
  const Quantization& before = resultOf(*graph, 2);
  const Quantization& after = resultOf(*graph, 3);
  EXPECT_EQ(after.scales, before.scales);
  EXPECT_NEAR(static_cast<double>(after.zeroPoints[0] - before.zeroPoints[0]) * after.scales[0], 0.77, 1e-5);
}

TEST(Quantize, TheSecondFactorOfAProductIsSymmetric) {
  const auto graph = quantizedFrom("d = Dense(x, w) min=0  t = Reshape(d) shape=[32,4]  y = MatMul(x, t)");
  EXPECT_THAT(resultOf(*graph, 1).zeroPoints, ElementsAre(0));
}

TEST(Quantize, OneLargeChannelDoesNotDrownTheOthers) {
  std::string factors = "100";
  for (int channel = 1; channel < 32; ++channel) factors += ",1";
  const auto errorWith = [&](const std::string& ending) {
    double error = 0;
    quantizedFrom(text("k = float32[32] {", factors, "}  v = float32[8,32] random  u = Div(v, k)  d = Dense(x, w)",
                       "  s = Mul(d, k)  ", ending),
                  &error);
    return error;
  };
  // Factors do not pass through a Reshape.
  EXPECT_LT(errorWith("y = Dense(s, u)"), errorWith("r = Reshape(s) shape=[2,2,32]  y = Dense(r, u)") / 3);
}

TEST(Quantize, SixteenBitsLoseLess) { EXPECT_LT(quantized(DType::Int16).error, quantized(DType::Int8).error * 0.7); }

TEST(Quantize, AnOpThatTheTargetLacksInIntegersStaysFloat) {
  EXPECT_THAT(labelsOf(*quantized(DType::Int8, without({"Dense"})).graph),
              ElementsAre("Dense", "Quantize", "Sigmoid", "Mul", "Dequantize", "Dense"));
}

TEST(Quantize, AnErrorBudgetKeepsTheWorstLayersFloat) {
  const double budget = quantized(DType::Int8).result.error * 0.9;
  const QuantizationResult result = quantized(DType::Int8, without({}), budget).result;
  EXPECT_LE(result.error, budget);
  EXPECT_THAT(result.floatNodes, Contains(result.layers.front().origin[0]));
  EXPECT_THAT(result.floatNodes, Not(Contains(result.layers.back().origin[0])));
}

TEST(Quantize, TheInterfaceCanBeUnsigned) {
  const auto graph = quantized(DType::Int8).graph;
  const std::vector<Tensor> expected = run(*graph, sample(1));
  ASSERT_TRUE(hasQuantizedEnd(*graph));
  setInterfaceType(*graph, DType::UInt8);
  const Tensor actual = run(*graph, {sample(1)[0].converted(graph->inputs()[0]->element())})[0];
  EXPECT_EQ(actual.dtype(), DType::UInt8);
  expectClose(actual.converted(DType::Float32), expected[0]);
}

TEST(Quantize, AMaskSaturatesBeforeASoftmaxAndOtherwiseStaysFloat) {
  const std::string masked = "mask = float32[4,1] {0,0,0,-3e38}  t = Tanh(x)  m = Add(t, mask)  ";
  double error = 0;
  EXPECT_THAT(labelsOf(*quantizedFrom(masked + "y = Softmax(m) axis=0", &error)),
              ElementsAre("Quantize", "Tanh", "Quantize", "Add", "Softmax", "Dequantize"));
  EXPECT_LT(error, 0.02);
  EXPECT_THAT(labelsOf(*quantizedFrom(masked + "y = Exp(m)")),
              ElementsAre("Quantize", "Tanh", "Dequantize", "Add", "Exp"));
}

TEST(Histogram, ClipsARareOutlierUnlessItIsAnOutput) {
  Histogram histogram;
  histogram.add(noise(DType::Float32, {2'000'000}, -1, 1, 1).as<float>());
  histogram.add(std::vector{3.F});
  const auto widthOf = [](Clamp range) { return range.max - range.min; };
  EXPECT_NEAR(widthOf(histogram.bestRange({}, false)), 4, 1e-3);
  EXPECT_LT(widthOf(histogram.bestRange({}, true)), 2.6);
}

TEST(CompressWeights, ShrinksLargeWeightsOnly) {
  for (const DType stored : {DType::Float16, DType::Int8}) {
    const auto form = stored == DType::Int8 ? CompressionRequest::Int8 : CompressionRequest::Float16;
    const auto compress = [&](Graph& graph) {
      EXPECT_EQ(compressWeights(std::array{&graph}, TestTarget(without({})), {form, nothing}), 1);
      EXPECT_EQ(graph.first()->input()->dtype(), stored);
    };
    afterChange(network, compress, stored == DType::Int8 ? 1e-2 : 1e-3);
  }
}

TEST(CompressWeights, WeightsTooLargeForHalfPrecisionStay) {
  const auto graph = parseGraph("(x: float32[1,64]) { w = float32[64,64] {1e6}  y = Dense(x, w)  return y }");
  EXPECT_EQ(compressWeights(std::array{graph.get()}, TestTarget(without({})), {CompressionRequest::Float16, nothing}),
            0);
}

}  // namespace
}  // namespace ferry
