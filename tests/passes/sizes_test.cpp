#include "passes/sizes.h"

#include "ir/core_ops.h"
#include "support/graphs.h"

namespace ferry {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::Not;

Labels afterComputingSizes(std::string_view source, const Labels& lacking = {}) {
  return afterChange(source, [&](Graph& graph) {
    const TestTarget target(without(lacking));
    const LegaliseSizes legaliseSizes = [&](Node& node) { return legalise(node, target); };
    SizeComputer computer(graph, target, DType::Int32, legaliseSizes);
    for (Node* node : graph.nodes()) {
      const auto* sizes = node->as<Sizes>();
      if (!sizes) {
        computer.notice(*node);
        continue;
      }
      graph.replace(node->output(), computer.compute(*node, sizes->elements, sizes->element.dtype, sizes->shape));
      graph.erase(node);
    }
  });
}

TEST(SizeComputer, AWholeShapeIsOneOp) {
  EXPECT_THAT(
      afterComputingSizes("(x: float32[n,2,h]) { s = Sizes() elements=[n,2,h] shape=[3] element=int32  return s }"),
      ElementsAre("ShapeOf"));
}

TEST(SizeComputer, FormulasGiveTheirValuesWithWhateverDivisionTheTargetHas) {
  constexpr std::string_view source =
      "(x: float32[n,h]) { s = Sizes() elements=[7,(h+1)/3,n*h-2,n] shape=[2,2]  return s }";
  EXPECT_THAT(afterComputingSizes(source), Contains("FloorDiv"));
  EXPECT_THAT(afterComputingSizes(source, {"FloorDiv"}), Contains("Div"));
}

TEST(SizeComputer, ASizeThatATensorHasIsReadOffIt) {
  EXPECT_THAT(afterComputingSizes(R"((x: float32[h]) {
    y = Slice(x) begin=[0] shape=[(h+1)/2] steps=[2]  s = Sizes() elements=[(h+1)/2*4+1] shape=[1]  return y, s
  })"),
              Not(Contains("FloorDiv")));
}

}  // namespace
}  // namespace ferry
