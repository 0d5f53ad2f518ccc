#include "formats/import/importer.h"

#include "api/problems.h"
#include "ops/text/table.h"
#include "support/graphs.h"

namespace ferry {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// x, z -> a = Exp(x) -> b = <middle>(a) -> y = Add(b, z), listed backwards.
ListedModel chain(const std::string& middle) {
  const auto listing = std::make_shared<Listing>();
  const Type type(DType::Float32, {Dim::symbol("batch"), Dim::symbol()});
  listing->tensors = {{.name = "x", .declared = type}, {.name = "z", .declared = type}, {"a"}, {"b"}, {"y"}};
  const auto node = [](const std::string& op, std::vector<TensorId> inputs, TensorId output) {
    ListedNode listed{.name = "the" + op, .op = op, .inputs = std::move(inputs), .outputs = {output}};
    if (const Op* known = opLabelled(op))
      listed.translate = [known](const Translation& t) { return t.b.addAll(*known, t.inputs); };
    return listed;
  };
  listing->nodes = {node("Add", {3, 1}, 4), node(middle, {2}, 3), node("Exp", {0}, 2)};
  listing->inputs = {{"x", 0}, {"z", 1}};
  listing->outputs = {{"y", 4}};
  return {.signatures = {listing}};
}

Signature imported(ListedModel listed, const ImportOptions& options = {}) {
  Model model = importModel(listed, options);
  EXPECT_THAT(model.problems, testing::IsEmpty());
  return std::move(model.signatures[0]);
}

std::string inputTypesWith(const ImportOptions& options) {
  return text(typesOf(imported(chain("Neg"), options).graph->inputs()));
}

std::string errorWith(const ImportOptions& options) {
  return errorOf([&] { imported(chain("Neg"), options); });
}

TEST(Importer, OrdersTheNodes) {
  EXPECT_THAT(labelsOf(*imported(chain("Neg")).graph), ElementsAre("Exp", "Neg", "Add"));
}

TEST(Importer, AnUnknownOpOutsideTheCutDoesNoHarm) {
  const Signature head = imported(chain("Mystery"), {.outputs = {"a"}});
  EXPECT_THAT(head.inputNames, ElementsAre("x"));
  EXPECT_THAT(head.outputNames, ElementsAre("a"));
  EXPECT_THAT(labelsOf(*imported(chain("Mystery"), {.bypass = {"theMystery"}}).graph), ElementsAre("Exp", "Add"));
}

TEST(Importer, ATensorThatBecomesAnInputHasTheTypeThatWasInferred) {
  const Signature tail = imported(chain("Neg"), {.dims = {{"batch", 2}}, .inputs = {"b"}});
  EXPECT_THAT(tail.inputNames, ElementsAre("b", "z"));
  EXPECT_EQ(text(tail.graph->inputs()[0]->type()), "float32[2,x_dim1]");
}

TEST(Importer, AFixedAxisIsFixedEverywhere) {
  EXPECT_EQ(inputTypesWith({}), "[float32[batch,x_dim1],float32[batch,x_dim1]]");
  EXPECT_EQ(inputTypesWith({.inputShapes = {{"z", {5, -1}}}}), "[float32[5,x_dim1],float32[5,x_dim1]]");
  EXPECT_EQ(inputTypesWith({.dims = {{"x_dim1", 7}}}), "[float32[batch,7],float32[batch,7]]");
}

TEST(Importer, RenamesEndsUnlessTheNamesWouldClash) {
  EXPECT_THAT(imported(chain("Neg"), {.rename = {{"x", "z"}, {"z", "x"}}}).inputNames, ElementsAre("z", "x"));
  EXPECT_THAT(errorWith({.rename = {{"x", "y"}}}), HasSubstr("taken"));
}

TEST(Importer, OptionsThatFitNothingAreErrors) {
  EXPECT_THAT(errorWith({.inputShapes = {{"", {1, 2}}}}), HasSubstr("the inputs are x, z"));
  EXPECT_THAT(errorWith({.inputShapes = {{"x", {1}}}}), HasSubstr("gives 1 sizes"));
  EXPECT_THAT(errorWith({.dims = {{"length", 1}}}), HasSubstr("the dynamic axes are batch"));
  EXPECT_THAT(errorWith({.outputs = {"nothing"}}), HasSubstr("no tensor named nothing"));
}

TEST(Importer, ARefusalNamesEveryUnknownOpAndWhereToCut) {
  ListedModel listed = chain("Mystery");
  listed.signatures[0]->nodes[0].translate = nullptr;
  const Error error = refusalOf(importModel(listed, {}), listed, "X");
  EXPECT_THAT(error.nodes, ElementsAre("theMystery", "theAdd"));
  EXPECT_THAT(error.message.plain(), HasSubstr("Mystery, 1 node (theMystery)"));
  EXPECT_THAT(error.message.plain(), HasSubstr("outputs=a\n"));
}

TEST(Importer, BrokenGraphsAreErrors) {
  const auto errorAfter = [](void (*damage)(Listing&)) {
    ListedModel listed = chain("Neg");
    damage(*listed.signatures[0]);
    return errorOf([&] { importModel(listed, {}); });
  };
  EXPECT_THAT(errorAfter([](Listing& listing) { listing.nodes[2].inputs = {4}; }),
              HasSubstr("depends on its own result"));
  EXPECT_THAT(errorAfter([](Listing& listing) { listing.nodes.pop_back(); }), HasSubstr("a, which nothing makes"));
  EXPECT_THAT(errorAfter([](Listing& listing) { listing.nodes[0].inputs = {9}; }),
              HasSubstr("no tensor with the index 9"));
  EXPECT_THAT(errorAfter([](Listing& listing) { listing.nodes[0].outputs = {3}; }), HasSubstr("more than one node"));
}

TEST(Importer, StateIsExposedOrReset) {
  const auto withState = [](StateHandling handling) {
    ListedModel listed = chain("Neg");
    listed.signatures[0]->inputs.pop_back();
    listed.signatures[0]->states = {{"memory", 1, 3, Tensor::zeros(DType::Float32, {1, 1})}};
    return imported(listed, {.state = handling});
  };
  EXPECT_THAT(withState(StateHandling::Expose).outputNames, ElementsAre("y", "memory_next"));
  EXPECT_EQ(withState(StateHandling::Reset).graph->inputs().size(), 1);
  EXPECT_EQ(withState(StateHandling::Keep).states.size(), 1);
}

}  // namespace
}  // namespace ferry
