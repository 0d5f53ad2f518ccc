#include <algorithm>
#include <random>

#include "base/text.h"
#include "passes/simplify.h"
#include "support/graphs.h"

namespace ferry {
namespace {

using testing::ElementsAre;

int64_t transposesAfterFusing(std::string_view source) {
  const Labels labels = afterChange(source, [](Graph& graph) { fuse(graph, TestTarget(without({}))); });
  return std::ranges::count(labels, "Transpose");
}

TEST(LessWork, OneTokenIsSlicedAheadOfTheLayersThatTreatAllAlike) {
  const auto sliced = [](const std::string& bounds) {
    return afterSimplifying(text("(x: float32[n,5,4]) { w = float32[4,4] random  d = Dense(x, w)  g = Gelu(d)",
                                 "  s = Softmax(g) axis=2  y = Slice(s) ", bounds, " steps=[1,1,1]  return y }"));
  };
  EXPECT_THAT(sliced("begin=[0,3,0] shape=[n,1,4]"), ElementsAre("Slice", "Dense", "Gelu", "Softmax"));
  EXPECT_THAT(sliced("begin=[0,0,3] shape=[n,5,1]"), ElementsAre("Dense", "Gelu", "Softmax", "Slice"));
}

TEST(LessWork, MaxPoolGoesAheadOfAFunctionThatNeverFalls) {
  const auto pooled = [](double slope) {
    return afterSimplifying(text("(x: float32[1,2,6,6]) { a = LeakyRelu(x) slope=", slope,
                                 "  y = MaxPool(a) kernel=[2,2]",
                                 " strides=[2,2] dilations=[1,1] padBefore=[0,0] padAfter=[0,0]  return y }"));
  };
  EXPECT_THAT(pooled(0.25), ElementsAre("MaxPool", "LeakyRelu"));
  EXPECT_THAT(pooled(-0.25), ElementsAre("LeakyRelu", "MaxPool"));
}

TEST(LessWork, AttentionScalesOnceAndTransposesInItsProduct) {
  EXPECT_THAT(afterSimplifying("(q: float32[2,3,n,4], k: float32[6,n,4]) { s = float32[] {0.5}  a = Mul(q, s)"
                               "  t = Transpose(k) permutation=[0,2,1]  r = Reshape(t) shape=[2,3,4,n]  b = Mul(r, s)"
                               "  y = MatMul(a, b)  return y }"),
              ElementsAre("Mul", "Reshape", "MatMul"));
}

TEST(LessWork, RowsAreReorderedOnceAroundADenseLayer) {
  const auto reordered = [](const std::string& permutation) {
    return transposesAfterFusing(
        text("(x: float32[6,2,5,4]) { w = float32[7,8] random  t = Transpose(x) permutation=[0,2,1,3]",
             "  r = Reshape(t) shape=[6,5,8]  d = Dense(r, w)  s = Reshape(d) shape=[2,3,5,7]",
             "  y = Transpose(s) permutation=", permutation, "  return y }"));
  };
  EXPECT_EQ(reordered("[0,2,1,3]"), 1);
  EXPECT_EQ(reordered("[0,3,1,2]"), 2);
}

TEST(LessWork, RandomTransposesAroundAReshapeKeepTheirNumbers) {
  const std::vector<Ints> shapes{{2, 3, 4}, {6, 4}, {2, 12}, {4, 6}, {2, 2, 3, 2}, {3, 1, 8}, {2, 6, 2}, {24, 1}};
  std::mt19937 random(
      1);  // NOLINT(cert-msc32-c, cert-msc51-cpp, bugprone-random-generator-seed): the same cases each time
  const auto orderOf = [&](const Ints& shape) {
    Ints order = sequence(0, std::ssize(shape));
    for (size_t i = 1; i < order.size(); ++i) std::swap(order[i], order[random() % (i + 1)]);
    return order;
  };
  int merged = 0;
  for (int round = 0; round < 150; ++round) {
    const Ints& from = shapes[random() % shapes.size()];
    const Ints& through = shapes[random() % shapes.size()];
    merged += transposesAfterFusing(text("(x: float32", from, ") { t = Transpose(x) permutation=", orderOf(from),
                                         "  r = Reshape(t) shape=", through,
                                         "  y = Transpose(r) permutation=", orderOf(through), "  return y }")) < 2
                  ? 1
                  : 0;
  }
  EXPECT_GT(merged, 120);
  EXPECT_EQ(
      transposesAfterFusing("(x: float32[n,6,h]) { t = Transpose(x) permutation=[0,2,1]"
                            "  r = Reshape(t) shape=[n,h,2,3]  y = Transpose(r) permutation=[0,2,1,3]  return y }"),
      1);
}

}  // namespace
}  // namespace ferry
