#include "base/plan.h"
#include "support/graphs.h"

namespace ferry {
namespace {

using testing::HasSubstr;

TEST(Source, RangePastTheEndIsTruncation) {
  const SourcePtr file = memorySource("abcdef");
  EXPECT_EQ(readString(*rangeOf(file, 2, 3), 0, 3), "cde");
  EXPECT_THAT(errorOf([&] { rangeOf(file, 4, 3); }), HasSubstr("truncated"));
  EXPECT_THAT(errorOf([&] { rangeOf(file, 2, UINT64_MAX); }), HasSubstr("truncated"));
}

TEST(Source, BufferedReadsGiveTheSameBytesAcrossWindows) {
  std::string content;
  for (int i = 0; content.size() < 100'000; ++i) content += std::to_string(i);
  const SourcePtr file = buffered(memorySource(content));
  for (const size_t offset : {0, 32'760, 5, 70'000, 99'000})
    for (const size_t size : {1, 20, 900}) EXPECT_EQ(readString(*file, offset, size), content.substr(offset, size));
  EXPECT_EQ(readString(*file, 10, 90'000), content.substr(10, 90'000));
}

TEST(Plan, ReadsAnyRangeOfItsPieces) {
  Plan plan;
  plan.append("ab");
  plan.append(memorySource(""));
  plan.append(memorySource("cde"));
  plan.appendZeros(1);
  plan.append("f");
  const std::string whole("abcde\0f", 7);
  ASSERT_EQ(plan.size(), whole.size());
  for (size_t offset = 0; offset <= whole.size(); ++offset)
    for (size_t size = 0; offset + size <= whole.size(); ++size)
      EXPECT_EQ(readString(plan, offset, size), whole.substr(offset, size));
}

}  // namespace
}  // namespace ferry
