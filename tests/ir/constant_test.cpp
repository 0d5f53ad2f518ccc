#include <algorithm>
#include <random>

#include "base/text.h"
#include "ir/noise.h"
#include "ops/formulas/expr.h"
#include "support/graphs.h"

namespace ferry {
namespace {

// Stands for a file, and counts what is read of it.
class CountingSource final : public Source {
 public:
  explicit CountingSource(const Tensor& tensor) : bytes_(Constant(tensor).bytes()) {}
  uint64_t size() const override { return bytes_->size(); }
  void read(uint64_t offset, std::span<std::byte> out) const override {
    total += out.size();
    largest = std::max(largest, out.size());
    bytes_->read(offset, out);
  }

  mutable uint64_t total = 0;
  mutable size_t largest = 0;

 private:
  SourcePtr bytes_;
};

bool haveSameBytes(const Tensor& a, const Tensor& b) {
  return a.shape() == b.shape() && std::ranges::equal(a.bytes(), b.bytes());
}

TEST(Constant, FoldedWeightsAreReadOnceInSlabsAndOnlyWhenWritten) {
  const Tensor weights = noise(DType::Float32, {512, 64, 3, 3}, -1, 1, 1);
  const auto file = std::make_shared<CountingSource>(weights);
  Graph graph;
  Builder b(graph);
  const auto fold = [&](const Constant& constant) {
    return (Expr(b, b.constant(constant)).transpose({0, 2, 3, 1}) * 2)->constant();
  };

  const Constant* folded = fold(Constant(DType::Float32, weights.shape(), file));
  EXPECT_EQ(file->total, 0);
  const Tensor result = folded->load();
  EXPECT_EQ(file->total, file->size());
  EXPECT_LT(file->largest, file->size() / 4);
  EXPECT_EQ(result.as<float>()[1], 2 * weights.as<float>()[9]);
  EXPECT_TRUE(haveSameBytes(result, fold(weights)->load()));
}

TEST(Constant, PermutationsThatCancelLeaveTheFilesOwnBytes) {
  const SourcePtr file = Constant(noise(DType::Float32, {2, 3, 4}, -1, 1, 1)).bytes();
  EXPECT_EQ(Constant(DType::Float32, {2, 3, 4}, file).transposed({2, 0, 1}).transposed({1, 2, 0}).bytes(), file);
}

TEST(Constant, ChainsOfViewsMatchCopyingStepByStep) {
  std::mt19937 random(2);
  for (int trial = 0; trial < 300; ++trial) {
    const Ints start{4, 6, trial % 50 == 0 ? 9000 : 2, 3};
    Tensor eager = noise(DType::Int16, start, 0, 30'000, trial);
    Constant lazy(DType::Int16, start, std::make_shared<CountingSource>(eager));
    for (int step = 0; step < 5; ++step) {
      Ints shape = eager.shape();
      Ints order = sequence(0, eager.rank());
      std::ranges::shuffle(order, random);
      View view{denseStrides(shape)};
      if (const auto kind = random() % 4; kind == 0) {
        shape = permuted(shape, order);
        view.strides = permuted(view.strides, order);
      } else if (kind == 1) {
        shape = permuted(shape, order);
        view.strides = denseStrides(shape);
      } else if (const int64_t axis = order[0]; kind == 2) {
        view.offset = (shape[axis] - 1) * view.strides[axis];
        view.strides[axis] *= -1;
      } else if (shape[axis] > 1) {
        view.offset = view.strides[axis];
        view.strides[axis] *= 2;
        shape[axis] /= 2;
      }
      eager = viewed(eager, shape, view);
      lazy = lazy.viewed(shape, view);
    }
    ASSERT_TRUE(haveSameBytes(lazy.load(), eager)) << trial;
  }
}

TEST(Constant, ScalesFollowTheirAxis) {
  const Constant weights = Tensor::ofInts({DType::Int8, {.scales = {1, 2, 3}, .axis = 1}}, {2, 3, 2}, {1});
  EXPECT_EQ(text(weights.transposed({1, 0, 2}).element()), "int8([1,2,3],[0,0,0],0)");
  EXPECT_EQ(text(weights.reshaped({2, 6}).element()), "int8([1,1,2,2,3,3],[0,0,0,0,0,0],1)");
  EXPECT_EQ(text(weights.transposed({1, 0, 2}).rows(2, 3).element()), "int8(3,0)");
  EXPECT_FALSE(weights.canView({3, 4}, {{4, 1}}));
}

TEST(Constant, ASizeThatDoesNotMatchIsAnError) {
  EXPECT_THAT(errorOf([] { Constant(DType::Float32, {2}, memorySource("abc")); }),
              testing::HasSubstr("3 bytes instead of 8"));
  EXPECT_THAT(errorOf([] { Constant(DType::Float32, {INT64_MAX, 4}, memorySource("")); }),
              testing::HasSubstr("overflows"));
}

TEST(Tensor, ConversionsRoundAndSaturate) {
  const Tensor reals = Tensor::ofReals(DType::Float32, {5}, {-300, -1.5, 0.25, 2.5, 1e20});
  EXPECT_EQ(reals.converted(DType::Int8).ints(), (Ints{-128, -1, 0, 2, 127}));
  EXPECT_EQ(reals.converted({DType::Int8, {.scales = {1}, .zeroPoints = {1}}}).ints(), (Ints{-128, -1, 1, 3, 127}));
  EXPECT_EQ(reals.converted({DType::Int8, {.scales = {1}, .bits = 4}}).ints(), (Ints{-8, -2, 0, 2, 7}));
  EXPECT_EQ(reals.converted(DType::Bool).ints(), Ints(5, 1));
  EXPECT_EQ(Tensor::ofInts(DType::Int32, {1}, {257}).converted(DType::UInt8).ints(), Ints{1});
}

}  // namespace
}  // namespace ferry
