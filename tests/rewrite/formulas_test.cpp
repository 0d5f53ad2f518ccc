// The decompositions of elementwise ops against their kernels, over the whole range of each type.
#include <algorithm>
#include <cmath>

#include "eval/interpreter.h"
#include "passes/legalise.h"
#include "support/literals.h"

namespace ferry {
namespace {

// What the op gives before and after it is decomposed.
std::pair<Numbers, Numbers> bothWays(const std::string& op, const std::vector<Tensor>& inputs) {
  const bool isBinary = inputs.size() > 1;
  const auto graph = parseGraph(text("(a: ", inputs[0].type(), isBinary ? text(", b: ", inputs[1].type()) : "",
                                     ") { y = ", op, isBinary ? "(a, b)" : "(a)", " return y }"));
  const Numbers expected = run(*graph, inputs)[0].reals();
  EXPECT_TRUE(legalise(*graph, TestTarget(without({op, "Atan2"}))).empty());
  return {expected, run(*graph, inputs)[0].reals()};
}

std::vector<Tensor> allPairs(DType dtype, const Numbers& left, const Numbers& right) {
  return {Tensor::ofReals(dtype, {std::ssize(left), 1}, left), Tensor::ofReals(dtype, {std::ssize(right)}, right)};
}

// Relative to each result, or to `floor` for smaller ones.
void expectAccurate(const std::string& op, const std::vector<Tensor>& inputs, double floor) {
  const auto [expected, actual] = bothWays(op, inputs);
  for (size_t i = 0; i < expected.size(); ++i) {
    const double allowed = std::isfinite(expected[i]) ? 1e-5 * std::max(std::abs(expected[i]), floor) : 0;
    EXPECT_THAT(actual[i], testing::NanSensitiveDoubleNear(expected[i], allowed)) << op << " at " << i;
  }
}

Tensor wholeRange() {
  Numbers values{0};
  for (const double size : {1e-20, 1e-6, 0.003, 0.2,  0.499, 0.5,   0.9999, 1.0,       1.0001, 1.5,
                            2.5,   3.9,  9.0,   30.0, 89.0,  200.0, 5000.0, 8388609.0, 1e12,   1e30})
    values.insert(values.end(), {size, -size});
  return Tensor::ofReals(DType::Float32, {std::ssize(values)}, values);
}

TEST(Formulas, KeepRelativeAccuracy) {
  for (const char* op :
       {"Abs",     "Neg",         "Sign",  "Ceil",      "Round",    "Sqrt", "Rsqrt",    "Reciprocal", "Square",
        "Tan",     "Asin",        "Acos",  "Atan",      "Sinh",     "Cosh", "Asinh",    "Acosh",      "Atanh",
        "Sigmoid", "HardSigmoid", "Swish", "HardSwish", "Softplus", "Mish", "GeluTanh", "IsNan"})
    expectAccurate(op, {wholeRange()}, 1e-30);
}

TEST(Formulas, KeepAbsoluteAccuracy) {
  for (const char* op : {"Tanh", "Erf", "Elu", "Gelu"}) expectAccurate(op, {wholeRange()}, 0.1);
}

TEST(Formulas, OfTwoFloats) {
  const Numbers values{-7.5, -2, -0.25, 0.5, 2, 100};
  for (const char* op : {"FloorDiv", "FloorMod", "TruncMod", "Min", "Max", "SquaredDifference", "PRelu", "NotEqual",
                         "Less", "LessEqual", "Greater", "GreaterEqual"})
    expectAccurate(op, allPairs(DType::Float32, values, values), 1e-30);
  expectAccurate("Atan2", allPairs(DType::Float32, {-3, 0, 1e-9, 2}, {-3, 0, 1e-9, 2}), 1e-30);
}

void expectExact(const std::string& op, const std::vector<Tensor>& inputs) {
  const auto [expected, actual] = bothWays(op, inputs);
  EXPECT_EQ(actual, expected) << op << " of " << text(inputs[0].dtype());
}

TEST(Formulas, AreExactForIntegers) {
  for (const DType dtype : {DType::Int8, DType::UInt8, DType::Int32, DType::UInt32}) {
    const double sign = isUnsigned(dtype) ? 1 : -1;
    const Numbers values{lowestOf(dtype), 101 * sign, 6 * sign, sign, 0, 1, 2, 7, highestOf(dtype)};
    for (const char* op : {"Abs", "Neg", "Sign", "Square", "BitNot", "Floor"})
      expectExact(op, {Tensor::ofReals(dtype, {std::ssize(values)}, values)});
    for (const char* op : {"BitAnd", "BitOr", "BitXor"}) expectExact(op, allPairs(dtype, values, values));
    for (const char* op : {"Div", "FloorDiv", "FloorMod", "TruncMod"})
      expectExact(op, allPairs(dtype, values, {3 * sign, 1, 2, highestOf(dtype)}));
    for (const char* op : {"ShiftLeft", "ShiftRight"})
      expectExact(op, allPairs(dtype, values, {0, 1, 7, 8, 31, 32, 100}));
    expectExact("Pow", allPairs(dtype, values, {3 * sign, 2 * sign, 0, 1, 5, 63}));
  }
}

TEST(Formulas, OfBools) {
  for (const char* op : {"And", "Or", "Xor"}) expectExact(op, allPairs(DType::Bool, {0, 1}, {0, 1}));
  expectExact("Not", {Tensor::ofInts(DType::Bool, {2}, {0, 1})});
}

}  // namespace
}  // namespace ferry
