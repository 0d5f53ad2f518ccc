#include "base/text.h"
#include "eval/interpreter.h"
#include "ir/core_ops.h"
#include "ir/invariants.h"
#include "ops/formulas/expr.h"
#include "support/graphs.h"

namespace ferry {
namespace {

using testing::ElementsAre;

std::string outputTypes(std::string_view source) {
  const auto graph = parseGraph(source);
  checkInvariants(*graph);
  return text(typesOf(graph->outputs()));
}

TEST(Builder, EachResultGetsItsOwnShape) {
  EXPECT_EQ(outputTypes("(x: float32[n,5]) { a, b = Split(x) axis=1 sizes=[2,3]  return a, b }"),
            "[float32[n,2],float32[n,3]]");
}

TEST(Builder, ArithmeticOnShapesLeavesOnlySizes) {
  const auto graph = parseGraph(R"((x: float32[n,h,4]) {
    shape = Sizes() elements=[n,h,4] shape=[3]
    order = int32[2] {1, 2}
    picked = Gather(shape, order)
    doubled = Add(picked, picked)
    count = ReduceProd(doubled) axes=[0]
    return count
  })");
  EXPECT_EQ(text(*knownSizes(graph->outputs()[0])), "[16*h]");
}

TEST(Builder, WeightsMoveUnderneathTheirDequantize) {
  const auto graph = parseGraph(
      "() { w = int8([1,2],[0,0],0)[2,3] random  f = Dequantize(w)  t = Transpose(f) permutation=[1,0]  return t }");
  EXPECT_EQ(text(weightsOf(graph->outputs()[0])->type()), "int8([1,2],[0,0],1)[3,2]");
}

TEST(Builder, AConstantConditionLeavesOneBranch) {
  const auto graph = parseGraph(
      "(x: float32[2]) { c = bool[] {0}  y = If(c) { a = Exp(x) return a } { a = Neg(x) return a }  return y }");
  EXPECT_THAT(labelsOf(*graph), ElementsAre("Neg"));
}

TEST(Builder, SizesThatALoopChangesBecomeSymbols) {
  constexpr std::string_view source = R"((x: float32[1,n]) {
    zero = int32[] {0}  one = int32[] {1}  three = int32[] {3}
    i, rows, same = While(zero, x, x) (i, rows, same) { more = Less(i, three) return more }
        (i, rows, same) { next = Add(i, one)  longer = Concat(rows, x)  negated = Neg(same)  return next, longer, negated }
    return rows, same
  })";
  EXPECT_EQ(outputTypes(source), "[float32[?,n],float32[1,n]]");
  EXPECT_THAT(outputsOf(source)[0].shape(), ElementsAre(4, 3));
}

TEST(Builder, OuterSizesReachABranchThatCapturesNoTensorWithThem) {
  const auto graph = parseGraph(
      "(c: bool[], x: float32[n]) { y = If(c) { a = Iota() count=n+1 return a } { a = Iota() count=n+1 return a } "
      "return y }");
  EXPECT_THAT(run(*graph, inputsFor(*graph))[0].ints(), ElementsAre(0, 1, 2, 3));
}

TEST(Builder, SizesReadAtRunTimeKeepTheirSourceAlive) {
  Graph graph;
  Builder b(graph);
  const Expr count = Expr(b, graph.addInput({DType::Int64, {}})) + 2;
  graph.setOutputs({iota(b, max(b.readSizes(count)[0], 0))});
  for (Node* node : graph.nodes()) graph.eraseIfDead(node);
  EXPECT_THAT(run(graph, {Tensor::ofInts(DType::Int64, {}, {1})})[0].ints(), ElementsAre(0, 1, 2));
}

TEST(TextForm, WhatIsPrintedParsesToTheSameGraph) {
  const auto graph = parseGraph(
      "(x: int8(0.5,-3)[n,4]) { w = int8(1,0)[4] {1,2,3,4}  y = Add(x, w) min=0 -> int8(2,1)  z = Reshape(y) "
      "shape=[2*n,2]  return z }");
  EXPECT_EQ(printGraph(*parseGraph(printGraph(*graph))), printGraph(*graph));
}

TEST(Interpreter, ALoopThatNeverEndsIsAnError) {
  const auto graph = parseGraph(
      "(x: float32[1]) { y = While(x) (v) { yes = bool[] {1} return yes } (v) { w = Neg(v) return w } return y }");
  EXPECT_THAT(errorOf([&] { run(*graph, inputsFor(*graph), {.mostIterations = 50}); }),
              testing::HasSubstr("after 50 passes"));
}

}  // namespace
}  // namespace ferry
