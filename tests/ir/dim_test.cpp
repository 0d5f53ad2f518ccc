#include <random>

#include "base/text.h"
#include "ir/shape.h"
#include "support/graphs.h"

namespace ferry {
namespace {

class DimTest : public testing::Test {
 protected:
  Dim n = Dim::symbol("n");
  Dim h = Dim::symbol("h");
};

TEST_F(DimTest, EqualFormulasAreOneDim) {
  EXPECT_EQ((n + 1) * (h + 2), 2 + h + n * h + n * 2);
  EXPECT_EQ(floorDiv(h + 2, 2), floorDiv(h, 2) + 1);
  EXPECT_EQ(floorDiv(floorDiv(h, 2), 4), floorDiv(h, 8));
  EXPECT_EQ(floorDiv((n + 1) * h * 6, (n + 1) * 3), h * 2);
  EXPECT_EQ(broadcast(broadcast(n, h), n), broadcast(h, n));
  EXPECT_NE(n, Dim::symbol("n"));
}

TEST_F(DimTest, ComparisonsAnswerYesNoOrUnknown) {
  EXPECT_EQ(equal(n, -1), 0);
  EXPECT_EQ(less(n, n + 1), 1);
  EXPECT_FALSE(less(n, h).isStatic());
  EXPECT_EQ(min(n * h, INT64_MAX), n * h);
  EXPECT_EQ(min(floorDiv(n, 2), n), floorDiv(n, 2));
}

TEST_F(DimTest, BroadcastIsNotMax) {
  EXPECT_EQ(broadcast(n, 5), 5);
  EXPECT_EQ(broadcast(n, h).substituted([&](const Dim& symbol) { return symbol == n ? 0 : 1; }), 0);
  EXPECT_THAT(errorOf([] { broadcast(2, 3); }), testing::HasSubstr("do not broadcast"));
}

TEST_F(DimTest, AskingForAFixedSizeNamesTheFlag) {
  EXPECT_THAT(errorOf([&] { (n * 2).value(); }), testing::HasSubstr("dims=n"));
}

TEST_F(DimTest, ReshapeFillsInItsOpenSize) {
  EXPECT_EQ(resolveReshape({n, h - 2, 12}, {h - 2, -1, 4}), (Shape{h - 2, n * 3, 4}));
  const Dim given = Dim::integer();
  const Dim size = resolveReshape({4, 6}, {given, 3})[0];
  for (const int64_t actual : {-1, 8}) EXPECT_EQ(size.substituted([&](const Dim&) { return actual; }), 8);
}

// The normal form of a random formula has the value that plain integer arithmetic gives.
TEST_F(DimTest, SimplifyingKeepsTheValue) {
  std::mt19937 random(1);
  const Dim k = Dim::integer();
  for (int trial = 0; trial < 3000; ++trial) {
    const Ints values{static_cast<int64_t>(random() % 9), static_cast<int64_t>(random() % 40),
                      static_cast<int64_t>(random() % 21) - 10};
    std::vector<std::pair<Dim, Dim>> pool{{n, values[0]}, {h, values[1]}, {k, values[2]}};
    for (int step = 0; step < 5; ++step) {
      const int64_t number = static_cast<int64_t>(random() % 12) - 4;
      const auto [a, aValue] = pool[random() % pool.size()];
      const auto [b, bValue] = random() % 2 == 0 ? pool[random() % pool.size()] : std::pair<Dim, Dim>(number, number);
      const auto form = static_cast<Dim::Form>(2 + (random() % 7));
      if (form == Dim::Form::Broadcast || (form == Dim::Form::FloorDiv && bValue == 0)) continue;
      const auto& [result, wanted] = pool.emplace_back(Dim::make(form, {a, b}), Dim::make(form, {aValue, bValue}));
      const Dim actual = result.substituted([&](const Dim& symbol) {
        return values[symbol == n ? 0 : symbol == h ? 1 : 2];
      });
      ASSERT_EQ(actual.value(), wanted.value()) << text(result, " from ", a, " and ", b, " at ", values);
    }
  }
}

}  // namespace
}  // namespace ferry
