#include "ir/core_ops.h"
#include "ops/formulas/expr.h"
#include "support/literals.h"

namespace ferry {
namespace {

using testing::DoubleNear;
using testing::HasSubstr;
using testing::Pointwise;

Numbers combined(std::string_view op, std::string_view type, std::string_view x, std::string_view y) {
  return valuesOf(text("a = ", type, "[4] {", x, "} b = ", type, "[4] {", y, "} y = ", op, "(a, b)"));
}

TEST(Unary, RoundsHalvesToEven) {
  EXPECT_EQ(valuesOf("x = float32[5] {0.5, 1.5, 2.5, -1.5, 2.6} y = Round(x)"), (Numbers{0, 2, 2, -2, 3}));
}

TEST(Unary, Activations) {
  const auto at = [](std::string_view op) { return valuesOf(text("x = float32[2] {-1, 2} y = ", op, "(x)")); };
  EXPECT_THAT(at("Gelu"), Pointwise(DoubleNear(1e-6), Numbers{-0.158655, 1.954500}));
  EXPECT_THAT(at("GeluTanh"), Pointwise(DoubleNear(1e-6), Numbers{-0.158808, 1.954598}));
  EXPECT_THAT(at("Mish"), Pointwise(DoubleNear(1e-6), Numbers{-0.303401, 1.943959}));
  EXPECT_THAT(at("HardSwish"), Pointwise(DoubleNear(1e-6), Numbers{-1.0 / 3, 5.0 / 3}));
  EXPECT_THAT(at("Elu"), Pointwise(DoubleNear(1e-6), Numbers{-0.632121, 2}));
}

TEST(Unary, IntegersWrap) {
  EXPECT_EQ(valuesOf("x = int8[3] {-128, -5, 7} y = Abs(x)"), (Numbers{-128, 5, 7}));
  EXPECT_EQ(valuesOf("x = uint8[2] {0, 5} y = BitNot(x)"), (Numbers{255, 250}));
}

TEST(Clip, TakesTheUpperBoundIfTheyCross) {
  EXPECT_EQ(valuesOf("x = float32[2] {-1, 5} y = Clip(x) min=2 max=1"), (Numbers{1, 1}));
  EXPECT_EQ(valuesOf("x = int32[2] {-1, 5} y = Clip(x) min=0"), (Numbers{0, 5}));
}

TEST(Binary, DivisionsDifferInTheirRounding) {
  EXPECT_EQ(combined("Div", "int32", "7, -7, 7, -7", "2, 2, -2, -2"), (Numbers{3, -3, -3, 3}));
  EXPECT_EQ(combined("FloorDiv", "int32", "7, -7, 7, -7", "2, 2, -2, -2"), (Numbers{3, -4, -4, 3}));
  EXPECT_EQ(combined("TruncMod", "float32", "7, -7, 7, -7", "2, 2, -2, -2"), (Numbers{1, -1, 1, -1}));
  EXPECT_EQ(combined("FloorMod", "float32", "7, -7, 7, -7", "2, 2, -2, -2"), (Numbers{1, 1, -1, -1}));
}

TEST(Binary, IntegerCornersDoNotTrap) {
  EXPECT_EQ(combined("Div", "int64", "1, -1e30, 0, 5", "0, -1, 0, -1"), (Numbers{0, -0x1p63, 0, -5}));
  EXPECT_EQ(combined("Pow", "int32", "2, -1, 2, 0", "10, -3, -1, 0"), (Numbers{1024, -1, 0, 1}));
  EXPECT_EQ(combined("ShiftLeft", "uint8", "1, 3, 1, 1", "7, 7, 8, 200"), (Numbers{128, 128, 0, 0}));
  EXPECT_EQ(combined("Less", "uint64", "1, 1e19, 0, 0", "1e19, 1, 0, 1"), (Numbers{1, 0, 0, 1}));
}

TEST(Binary, BroadcastsBothWays) {
  EXPECT_EQ(valuesOf("a = float32[2,1,2] {1, 2, 3, 4} b = float32[3,1] {10, 20, 30} y = Sub(b, a)"),
            (Numbers{9, 8, 19, 18, 29, 28, 7, 6, 17, 16, 27, 26}));
  EXPECT_EQ(valuesOf("a = float32[2,2] {1, 2, 3, 4} b = float32[2,1] {-1, 2} y = Mul(a, b) min=0 max=6"),
            (Numbers{0, 0, 6, 6}));
}

TEST(Binary, ChecksItsOperands) {
  EXPECT_EQ(typeOf("a: float32[n,1], b: float32[3]", "y = Less(a, b)"), "bool[n,3]");
  EXPECT_EQ(typeOf("a: float32[*], b: float32[3]", "y = Add(a, b)"), "float32[*]");
  EXPECT_THAT(errorIn("a: float32[2], b: float32[3]", "y = Add(a, b)"), HasSubstr("do not broadcast"));
  EXPECT_THAT(errorIn("a: float32[2], b: int32[2]", "y = Add(a, b)"), HasSubstr("mix float32 and int32"));
  EXPECT_THAT(errorIn("a: float32[2]", "y = BitAnd(a, a)"), HasSubstr("needs integers"));
}

TEST(Select, Broadcasts) {
  EXPECT_EQ(valuesOf("c = bool[2,1] {1, 0} a = int16[2] {1, 2} b = int16[] {9} y = Select(c, a, b)"),
            (Numbers{1, 2, 9, 9}));
}

TEST(Conversion, KeepsOrChangesTheBits) {
  EXPECT_EQ(valuesOf("x = float32[2] {-1.9, 2.9} y = Cast(x) to=int8"), (Numbers{-1, 2}));
  EXPECT_EQ(valuesOf("x = float32[2] {1.25, 900} y = Quantize(x) to=uint8(0.5,10)"), (Numbers{12, 255}));
  EXPECT_EQ(valuesOf("x = float32[1] {1} y = Reinterpret(x) to=int32"), Numbers{0x3F800000});
}

TEST(SizeArithmetic, AgreesWithTheKernel) {
  const Dim n = Dim::symbol("n");
  for (int kind = Binary::Add; kind <= Binary::GreaterEqual; ++kind) {
    if (contains({Binary::Pow, Binary::SquaredDifference, Binary::PRelu, Binary::Atan2}, kind)) continue;
    for (const int64_t size : {0, 3, 12}) {
      Graph graph;
      Builder b(graph);
      const auto at = [&](const Dim& x) {
        const Expr left(b, b.sizes({x - 7, x, -x}));
        return knownSizes(left.binary(static_cast<Binary::Kind>(kind), b.sizes({3, -2, x + 1}))).value();
      };
      Shape elements = at(n);
      for (Dim& element : elements) element = element.substituted([&](const Dim&) { return size; });
      EXPECT_EQ(text(elements), text(at(size))) << kind;
    }
  }
}

TEST(SizeArithmetic, ReducesAndSelects) {
  Graph graph;
  Builder b(graph);
  const Dim n = Dim::symbol("n");
  const Expr sizes(b, b.sizes({n, -1, 4}));
  const Expr settled = sizes.binary(Binary::Equal, -1).select(sizes.like(1), sizes).cast(DType::Int32);
  EXPECT_EQ(knownSizes(settled.reduce(Reduce::Prod, {0})), Shape{4 * n});
}

}  // namespace
}  // namespace ferry
