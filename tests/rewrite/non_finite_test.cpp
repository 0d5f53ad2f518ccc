#include "rewrite/analysis/non_finite.h"

#include "base/text.h"
#include "support/graphs.h"

namespace ferry {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// The ops that meet what `kind` stands for, in a graph of x and y.
Labels meeting(bool NonFinite::* kind, std::string_view body) {
  const auto graph = parseGraph(text("(x: float32[2,2]) { ", body, " return y }"));
  NonFiniteSites sites;
  sites.find(*graph);
  Labels labels;
  for (const Graph* part : withSubgraphs(*graph))
    for (const Node* node : part->nodes())
      if (sites.at(node->origin).*kind) labels.emplace_back(node->op().label());
  return labels;
}

TEST(NonFinite, AnInfinityIsFollowedUntilSomethingBoundsIt) {
  EXPECT_THAT(meeting(&NonFinite::infinity, "a = Abs(x)  b = Log(a)  c = Neg(b)  d = Tanh(c)  y = Exp(d)"),
              ElementsAre("Log", "Neg", "Tanh"));
}

TEST(NonFinite, AnEpsilonShowsADivisionToBeSafe) {
  constexpr std::string_view body = "e = float32[] {1e-6}  a = Mul(x, x)  b = Add(a, e)  c = Sqrt(b)  y = Div(x, c)";
  EXPECT_THAT(meeting(&NonFinite::infinity, body), IsEmpty());
  EXPECT_THAT(meeting(&NonFinite::nan, body), IsEmpty());
}

TEST(NonFinite, OnlyTwoMasksOfTheLowestFloatOverflow) {
  constexpr std::string_view mask =
      "z = float32[] {0}  low = float32[] {-3.4e38}  c = Less(x, z)  m = Select(c, low, z) ";
  EXPECT_THAT(meeting(&NonFinite::infinity, text(mask, "y = Add(x, m)")), IsEmpty());
  EXPECT_THAT(meeting(&NonFinite::infinity, text(mask, "a = Add(x, m)  y = Add(a, m)")), ElementsAre("Add"));
}

TEST(NonFinite, ATestReachesBackToTheLastProduct) {
  EXPECT_THAT(meeting(&NonFinite::nan, "a = Tanh(x)  b = MatMul(a, x)  c = Neg(b)  y = IsNan(c)"),
              ElementsAre("MatMul", "Neg", "IsNan"));
}

TEST(NonFinite, ALoopCarriesAnInfinityToItsNextPass) {
  EXPECT_THAT(meeting(&NonFinite::infinity,
                      "zero = int32[] {0}  one = int32[] {1}  three = int32[] {3} "
                      "i, y = While(zero, x) (i, y) { more = Less(i, three) return more } "
                      "(i, y) { next = Add(i, one)  a = Abs(y)  b = Log(a)  return next, b }"),
              testing::Contains("Abs"));
}

}  // namespace
}  // namespace ferry
