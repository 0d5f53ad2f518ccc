#include <algorithm>

#include "ops/shaping.h"
#include "support/literals.h"

namespace ferry {
namespace {

using testing::HasSubstr;

// The indices that Python's start:stop:step takes from `size` elements.
Ints pythonSlice(int64_t size, int64_t start, int64_t stop, int64_t step) {
  const auto resolve = [&](int64_t bound) {
    return std::clamp<int64_t>(bound < 0 ? bound + size : bound, step < 0 ? -1 : 0, step < 0 ? size - 1 : size);
  };
  Ints indices;
  for (int64_t i = resolve(start); step > 0 ? i < resolve(stop) : i > resolve(stop); i += step) indices.push_back(i);
  return indices;
}

Ints indicesOf(const Op& op) {
  const Slice& slice = *op.as<Slice>();
  Ints indices = sequence(0, slice.shape[0].value());
  for (int64_t& index : indices) index = slice.begin[0].value() + (index * slice.steps[0]);
  return indices;
}

TEST(Slice, FollowsPythonForFixedAndDynamicSizes) {
  const Ints bounds{INT64_MIN, -7, -2, -1, 0, 1, 3, 7, INT32_MAX, INT64_MAX};
  for (const int64_t start : bounds)
    for (const int64_t stop : bounds)
      for (const int64_t step : {-2, -1, 1, 3}) {
        const Op dynamic = sliceOf({Dim::symbol()}, {{0, start, stop, step}});
        for (const int64_t size : {0, 1, 5}) {
          SCOPED_TRACE(text(start, ":", stop, ":", step, " of ", size));
          const Ints expected = pythonSlice(size, start, stop, step);
          EXPECT_EQ(indicesOf(sliceOf({size}, {{0, start, stop, step}})), expected);
          EXPECT_EQ(indicesOf(dynamic.substituted([&](const Dim&) { return size; })), expected);
        }
      }
}

TEST(Slice, KeepsAWholeDynamicAxis) {
  const Dim n = Dim::symbol("n");
  EXPECT_EQ(sliceOf({n}, {{0, 0, INT64_MAX}}).shape, Shape{n});
}

TEST(Shaping, RefusesWhatLiesOutside) {
  EXPECT_THAT(errorIn("x: float32[4]", "y = Slice(x) begin=[2] shape=[2] steps=[2]"), HasSubstr("outside"));
  EXPECT_THAT(errorIn("x: float32[4]", "y = Reshape(x) shape=[5]"), HasSubstr("cannot become"));
  EXPECT_THAT(errorIn("x: float32[4]", "y = Broadcast(x) shape=[4,1]"), HasSubstr("cannot grow"));
  EXPECT_THAT(errorIn("x: float32[4,2]", "y = Transpose(x) permutation=[0,2]"), HasSubstr("not a permutation"));
  EXPECT_THAT(errorIn("x: float32[4]", "y = Split(x) sizes=[1,2]"), HasSubstr("do not add up"));
  EXPECT_THAT(errorIn("x: float32[4]", "y = Split(x) sizes=[-1,5]"), HasSubstr("negative"));
  EXPECT_THAT(errorIn("x: float32[4], u: float32[2]", "y = UpdateSlice(x, u) begin=[3]"), HasSubstr("not lie within"));
  EXPECT_THAT(errorIn("x: float32[4,2], u: float32[4,3]", "y = Concat(x, u)"), HasSubstr("should be equal"));
  EXPECT_THAT(errorIn("x: float32[0]", "y = Pad(x) before=[1] after=[0] mode=edge"), HasSubstr("no element"));
}

TEST(Assembly, JoinsPartsAndRepeats) {
  const std::string x = "x = int32[2,2] {1, 2, 3, 4} c = int32[2,1] {8, 9} ";
  EXPECT_EQ(valuesOf(x + "y = Concat(x, c) axis=1"), (Numbers{1, 2, 8, 3, 4, 9}));
  EXPECT_EQ(valuesOf(x + "a, y = Split(x) axis=1 sizes=[1,1]"), (Numbers{2, 4}));
  EXPECT_EQ(valuesOf(x + "y = Tile(x) repeats=[1,2]"), (Numbers{1, 2, 1, 2, 3, 4, 3, 4}));
  EXPECT_EQ(valuesOf(x + "y = UpdateSlice(x, c) begin=[0,1]"), (Numbers{1, 8, 3, 9}));
  EXPECT_EQ(typeOf("a: int8[n,2], b: int8[m,k]", "y = Concat(a, b)"), "int8[n+m,2]");
}

TEST(Pad, EveryModeAlsoBeyondTheSize) {
  const auto in = [](std::string_view mode) {
    return valuesOf(text("x = int32[3] {1, 2, 3} y = Pad(x) before=[4] after=[1] mode=", mode));
  };
  EXPECT_EQ(in("reflect"), (Numbers{1, 2, 3, 2, 1, 2, 3, 2}));
  EXPECT_EQ(in("symmetric"), (Numbers{3, 3, 2, 1, 1, 2, 3, 3}));
  EXPECT_EQ(in("edge"), (Numbers{1, 1, 1, 1, 1, 2, 3, 3}));
  EXPECT_EQ(in("wrap"), (Numbers{3, 1, 2, 3, 1, 2, 3, 1}));
  EXPECT_EQ(valuesOf("x = int32[1,1] {1} v = int32[] {7} y = Pad(x, v) before=[1,0] after=[0,1]"),
            (Numbers{7, 7, 1, 7}));
}

constexpr std::string_view matrix = "x = float32[2,3] {1, 2, 3, 4, 5, 6} ";

Numbers onMatrix(std::string_view statements) { return valuesOf(text(matrix, statements)); }

TEST(Gather, InEveryForm) {
  EXPECT_EQ(onMatrix("i = int64[2] {-1, 0} y = Gather(x, i) axis=1 wraps=true"), (Numbers{3, 1, 6, 4}));
  EXPECT_EQ(onMatrix("i = int32[2] {2, 0} y = Gather(x, i) axis=1 batchAxes=1"), (Numbers{3, 4}));
  EXPECT_EQ(onMatrix("i = int32[2,2] {1, -1, 0, 1} y = GatherNd(x, i) wraps=true"), (Numbers{6, 2}));
  EXPECT_EQ(onMatrix("i = int32[2,1] {1, 0} y = GatherNd(x, i) batchAxes=1"), (Numbers{2, 4}));
  EXPECT_EQ(onMatrix("i = int32[1,2] {-1, 0} y = GatherElements(x, i) wraps=true"), (Numbers{4, 2}));
}

TEST(Scatter, ReplacesOrCombines) {
  const std::string updates = "i = int32[2,2] {0, 1, 0, 1} u = float32[2] {10, 20} ";
  EXPECT_EQ(onMatrix(updates + "y = ScatterNd(x, i, u)"), (Numbers{1, 20, 3, 4, 5, 6}));
  EXPECT_EQ(onMatrix(updates + "y = ScatterNd(x, i, u) combine=mul"), (Numbers{1, 400, 3, 4, 5, 6}));
  EXPECT_EQ(onMatrix("i = int32[2,1] {2, 0} u = float32[2,1] {10, 20} y = ScatterElements(x, i, u) axis=1 combine=add"),
            (Numbers{1, 2, 13, 24, 5, 6}));
}

TEST(Indexing, RefusesIndicesOutOfRange) {
  for (const char* op : {"Gather(x, i)", "GatherNd(x, i)", "ScatterNd(x, i, u)"})
    for (const char* index : {"2", "-1"})
      EXPECT_THAT(errorIn("", text(matrix, "u = float32[3] {0} i = int64[1] {", index, "} y = ", op)),
                  HasSubstr("out of range"));
}

TEST(Indexing, OneHotAndNonZero) {
  EXPECT_EQ(valuesOf("i = int32[2] {1, 5} on = int8[] {3} off = int8[] {-1} y = OneHot(i, on, off) depth=2"),
            (Numbers{-1, -1, 3, -1}));
  EXPECT_EQ(valuesOf("x = bool[2,2] {0, 1, 1, 1} y = NonZero(x)"), (Numbers{0, 1, 1, 0, 1, 1}));
}

}  // namespace
}  // namespace ferry
