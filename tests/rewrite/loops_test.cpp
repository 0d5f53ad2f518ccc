#include "rewrite/analysis/loops.h"

#include "base/text.h"
#include "ir/core_ops.h"
#include "support/graphs.h"

namespace ferry {
namespace {

using testing::Contains;
using testing::Each;
using testing::Ne;

// `rows` starts as one row, and `step` makes `longer` of it.
std::string loopOf(std::string_view step) {
  return text("(x: float32[1,n]) { zero = int32[] {0}  one = int32[] {1}  three = int32[] {3} ",
              "i, rows = While(zero, x) (i, rows) { more = Less(i, three) return more } ",
              "(i, rows) { next = Add(i, one) ", step, " return next, longer }  return rows }");
}

Verdict withoutShortVariables(const Node& node) {
  if (!node.is<While>() || shortVariables(node).empty()) return {};
  return Refusal{Limit::EmptyTensor, "too short"};
}

TEST(Loops, AListThatIsOnlyAppendedToIsCutOnceAtTheEnd) {
  EXPECT_THAT(afterLegalising(loopOf("longer = Concat(rows, x)"), withoutShortVariables), Contains("Slice").Times(1));
}

TEST(Loops, ABodyThatReadsTheListDoesNotSeeTheSpareRows) {
  const std::string source = loopOf("grown = Exp(rows)  longer = Concat(x, grown)");
  EXPECT_THAT(afterLegalising(source, withoutShortVariables), Contains("Slice").Times(2));
}

TEST(Loops, AKnownNumberOfPassesIsUnrolledForATargetWithoutLoops) {
  const Labels labels = afterLegalising(loopOf("longer = Tanh(rows)"), without({"While"}));
  EXPECT_THAT(labels, Each(Ne("While")));
  EXPECT_THAT(labels, Contains("Tanh").Times(3));
}

}  // namespace
}  // namespace ferry
