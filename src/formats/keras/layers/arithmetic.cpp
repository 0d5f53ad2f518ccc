// Operations among the layers that compute: TensorFlow's functions ("tf.") and Keras 3's ops ("ops."), most of them as
// ops of the TensorFlow table.
#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <map>
#include <tuple>

#include "base/error.h"
#include "formats/keras/layers/table.h"
#include "formats/tensorflow/single_op.h"
#include "ops/einsum.h"
#include "ops/formulas/layers.h"
#include "ops/formulas/short_formulas.h"
#include "ops/linear.h"

namespace ferry::keras {
namespace {

std::string_view opOf(const Reading& n) { return n.layer.row->function; }

Expr asFloats(const Expr& x) { return isFloat(x->dtype()) ? x : x.cast(DType::Float32); }

DType promoted(DType a, DType b) {
  const auto order = [](DType dtype) { return std::tuple(isFloat(dtype), dtype != DType::Bool, byteSize(dtype)); };
  return order(a) < order(b) ? b : a;
}

// Python's numbers take the type of the tensors, and tensors that of the widest among them.
std::vector<Expr> alike(const Reading& n, const std::vector<const Argument*>& arguments) {
  std::optional<DType> common;
  const auto include = [&](DType dtype) { common = promoted(common.value_or(dtype), dtype); };
  for (const Argument* argument : arguments)
    if (argument->kind == Argument::Tensor) include(n.tensor(*argument)->dtype());
  std::vector<Expr> values;
  for (const Argument* argument : arguments) values.push_back(n.tensor(*argument, common));
  for (const Expr& value : values) include(value->dtype());
  for (Expr& value : values) value = value.cast(*common);
  return values;
}

std::vector<Expr> pairOf(const Reading& n) { return alike(n, {&n.argument("x"), &n.argument("y")}); }

// The variant is true for one that gives floats whatever it is given.
Expr unary(const Reading& n) { return n.tensorflow(opOf(n), n.variant<bool>() ? asFloats(n.x()) : n.x()); }

Expr binary(const Reading& n) {
  const std::vector<Expr> pair = pairOf(n);
  return n.tensorflow(opOf(n), pair[0], {pair[1]});
}

Expr addBias(const Reading& n) {
  const std::vector<Expr> pair = pairOf(n);
  return pair[0] + alongChannels(n, pair[1], pair[0]->rank());
}

Expr logical(const Reading& n) {
  const Expr x = n.x().cast(DType::Bool);
  if (!n.find("y")) return x.unary(Unary::Not);
  return x.binary(n.variant<Binary::Kind>(), n.tensor("y").cast(DType::Bool));
}

// TensorFlow divides integers of 32 bits or more in float64.
Expr divide(const Reading& n) {
  const std::vector<Expr> pair = pairOf(n);
  const DType given = pair[0]->dtype();
  const DType dtype = isFloat(given)                                 ? given
                      : !n.layer.isKerasOp() && byteSize(given) >= 4 ? DType::Float64
                                                                     : DType::Float32;
  return pair[0].cast(dtype) / pair[1].cast(dtype);
}

Expr logarithm(const Reading& n) { return asFloats(n.x()).unary(Unary::Log) / std::log(n.variant<int>()); }

Expr round(const Reading& n) {
  const double scale = std::pow(10, n.integer("decimals", 0));
  return isFloat(n.x()->dtype()) || scale != 1 ? (asFloats(n.x()) * scale).unary(Unary::Round) / scale : n.x();
}

Expr clip(const Reading& n) {
  const std::vector<Expr> all = alike(n, {&n.argument("x"), &n.argument("min"), &n.argument("max")});
  return n.tensorflow("ClipByValue", all[0], {all[1], all[2]});
}

Expr where(const Reading& n) {
  if (!n.find("yes")) unsupported("we convert it only with the values to choose from");
  const std::vector<Expr> choices = alike(n, {&n.argument("yes"), &n.argument("no")});
  return n.tensor("x").cast(DType::Bool).select(choices[0], choices[1]);
}

Expr addAll(const Reading& n) {
  const Values terms = n.tensors("x");
  return {n.b, n.tensorflowResults("AddN", terms)[0]};
}

Expr cast(const Reading& n) {
  n.attributes.excuse("sparse ragged");
  return n.x().cast(n.dtypeIn("dtype", n.x()->dtype()));
}

Ints axesOf(const Reading& n) {
  const int64_t rank = n.x()->rank();
  return n.find("axis") ? resolveAxes(n.ints("axis"), rank) : sequence(0, rank);
}

Expr reduce(const Reading& n) {
  const auto kind = n.variant<Reduce::Kind>();
  Expr x = n.x();
  if (kind == Reduce::All || kind == Reduce::Any)
    x = x.cast(DType::Bool);
  else if (kind == Reduce::Mean && n.layer.isKerasOp())
    x = asFloats(x);
  else if ((kind == Reduce::Sum || kind == Reduce::Prod) && n.layer.isKerasOp() && !isFloat(x->dtype()) &&
           byteSize(x->dtype()) < 4)
    x = x.cast(isUnsigned(x->dtype()) && x->dtype() != DType::Bool ? DType::UInt32 : DType::Int32);
  return x.reduce(kind, axesOf(n), n.flag("keepdims"));
}

// The variant is true for the standard deviation.
Expr variance(const Reading& n) {
  const Expr x = asFloats(n.x());
  const Expr squares = (x - x.reduce(Reduce::Mean, axesOf(n))).unary(Unary::Square);
  const Expr mean = squares.reduce(Reduce::Mean, axesOf(n), n.flag("keepdims"));
  return n.variant<bool>() ? mean.unary(Unary::Sqrt) : mean;
}

Expr norm(const Reading& n) {
  const Argument* order = n.find("ord");
  const bool isEuclidean =
      !order ||
      (order->json && (order->json->raw == "euclidean" || (order->json->raw == "2" && axesOf(n).size() == 1)));
  if (!isEuclidean) unsupported("we convert only the Euclidean norm");
  return asFloats(n.x()).unary(Unary::Square).reduce(Reduce::Sum, axesOf(n), n.flag("keepdims")).unary(Unary::Sqrt);
}

// Without an axis, TensorFlow takes the first, and Keras all elements.
Expr argReduce(const Reading& n) {
  const bool isFlat = n.layer.isKerasOp() && !n.find("axis");
  const Expr x = isFlat ? n.x().reshape({-1}) : n.x();
  const int64_t axis = n.axis("axis", x->rank(), 0);
  const DType index = n.dtypeIn("output_type", n.layer.isKerasOp() ? DType::Int32 : DType::Int64);
  const Expr found =
      x.apply(ArgReduce{n.variant<ArgReduce::Kind>(), axis, index == DType::Int64 ? index : DType::Int32}).cast(index);
  if (!n.flag("keepdims")) return found;
  return found.unsqueeze(isFlat ? sequence(0, n.x()->rank()) : Ints{axis});
}

// The variant is true for a product.
Expr accumulate(const Reading& n) {
  Expr x = n.layer.isKerasOp() && !n.find("axis") ? n.x().reshape({-1}) : n.x();
  x = x.cast(n.dtypeIn("dtype", x->dtype() == DType::Bool ? DType::Int32 : x->dtype()));
  const CumSum how{n.axis("axis", x->rank(), 0), n.flag("exclusive"), n.flag("reverse")};
  return n.variant<bool>() ? cumulativeProduct(x, how) : x.apply(how);
}

Values topK(const Reading& n) {
  n.attributes.excuse("sorted is_stable");
  return n.tensorflowResults("TopKV2", {n.x(), n.find("k") ? n.tensor("k") : n.b.scalar(1, DType::Int32)});
}

Expr matMul(const Reading& n) {
  const std::vector<Expr> pair = pairOf(n);
  const bool transposesA = n.flag("transpose_a") != n.flag("adjoint_a");
  const bool transposesB = n.flag("transpose_b") != n.flag("adjoint_b");
  return transposesA || transposesB ? pair[0].apply(MatMul{transposesA, transposesB}, {pair[1]})
                                    : matrixProduct(pair[0], pair[1]);
}

// The axes are two lists, or a number of last axes of x and first axes of y.
Expr tensorDot(const Reading& n) {
  const std::vector<Expr> pair = pairOf(n);
  const Ints axes = n.ints("axes");
  const bool isCount = axes.size() == 1;
  const int64_t count = isCount ? axes[0] : std::ssize(axes) / 2;
  if (count < 0 || count > std::min(pair[0]->rank(), pair[1]->rank())) invalid("its axes are ", axes);
  const Ints summed[] = {isCount ? sequence(-count, 0) : Ints(axes.begin(), axes.begin() + count),
                         isCount ? sequence(0, count) : Ints(axes.end() - count, axes.end())};
  Values matrices;
  Shape shape;
  for (const Expr& x : pair) {
    Ints last;
    for (const int64_t axis : summed[matrices.size()]) last.push_back(resolveAxis(axis, x->rank()));
    Ints free = sequence(0, x->rank());
    std::erase_if(free, [&](int64_t axis) { return contains(last, axis); });
    const Shape kept = permuted(x->shape(), free);
    const Shape matrix{elementCount(kept), elementCount(permuted(x->shape(), last))};
    matrices.push_back(x.transpose(joined(free, last)).reshape(matrix));
    shape = joined(shape, kept);
  }
  return Expr(n.b, n.b.add(MatMul{.transposeB = true}, matrices)).reshape(shape);
}

Expr einsum(const Reading& n) {
  std::vector<const Argument*> operands;
  for (const char* name : {"x", "second", "third", "fourth"})
    if (n.find(name)) operands.push_back(n.find(name));
  const std::vector<Expr> values = alike(n, operands);
  return {n.b, n.b.add(Einsum{n.string("subscripts")}, {values.begin(), values.end()})};
}

// The op layer of TensorFlow 1.14 to 2.3: a NodeDef, whose constant inputs are in the config by their positions.
Values nodeDefinition(const Reading& n) {
  const auto definition = tensorflow::NodeDefinition::fromJson((*n.layer.configs[0])["node_def"].raw);
  Values operands = n.tensors("x");
  if (operands.empty()) invalid("it has no input");
  const DType common = operands.back()->dtype();
  std::map<size_t, const Argument*> constants;
  if (const Argument* listed = n.find("constants"))
    for (const Argument& constant : listed->items)
      constants[std::strtoul(constant.name.c_str(), nullptr, 10)] = &constant;
  for (const auto& [position, constant] : constants) {
    if (position > operands.size()) invalid("it has a constant for its input number ", position + 1);
    // Python spells whole floats with a point, so only the width of a constant is in doubt.
    const Expr value = n.tensor(*constant);
    const bool adapts = isFloat(value->dtype()) ? isFloat(common) : isInteger(value->dtype()) && common == DType::Int64;
    operands.insert(operands.begin() + static_cast<ptrdiff_t>(position), adapts ? n.tensor(*constant, common) : value);
  }
  const NodeAttributes attributes = definition.attributes().listed();
  const Values results = definition.translate({n.b, n.translation.importer, operands, attributes, n.outputCount});
  attributes.refuseUnread();
  return results;
}

constexpr Row keeping(std::string_view names, std::string_view op) {
  return {.names = names, .read = unary, .function = op};
}
constexpr Row floating(std::string_view names, std::string_view op) {
  return {.names = names, .read = unary, .variant = 1, .function = op};
}

constexpr std::string_view second = "y|x2|b|bias";
constexpr Row pairing(std::string_view names, std::string_view op) {
  return {.names = names, .read = binary, .parameters = second, .function = op};
}

constexpr Row rows[] = {
    keeping("tf.abs ops.Absolute", "Abs"),
    keeping("tf.negative ops.Negative", "Neg"),
    keeping("tf.sign ops.Sign", "Sign"),
    keeping("tf.square ops.Square", "Square"),
    keeping("tf.identity tf.stop_gradient ops.Copy ops.StopGradient", "Identity"),
    floating("tf.floor ops.Floor", "Floor"),
    floating("tf.ceil ops.Ceil", "Ceil"),
    floating("tf.sqrt ops.Sqrt", "Sqrt"),
    floating("tf.rsqrt ops.Rsqrt", "Rsqrt"),
    floating("tf.reciprocal ops.Reciprocal", "Reciprocal"),
    floating("tf.exp ops.Exp", "Exp"),
    floating("tf.expm1 ops.Expm1", "Expm1"),
    floating("tf.log ops.Log", "Log"),
    floating("tf.log1p ops.Log1p", "Log1p"),
    floating("tf.sin ops.Sin", "Sin"),
    floating("tf.cos ops.Cos", "Cos"),
    floating("tf.tan ops.Tan", "Tan"),
    floating("tf.asin ops.Arcsin", "Asin"),
    floating("tf.acos ops.Arccos", "Acos"),
    floating("tf.atan ops.Arctan", "Atan"),
    floating("tf.sinh ops.Sinh", "Sinh"),
    floating("tf.cosh ops.Cosh", "Cosh"),
    floating("tf.tanh ops.Tanh", "Tanh"),
    floating("tf.asinh ops.Arcsinh", "Asinh"),
    floating("tf.acosh ops.Arccosh", "Acosh"),
    floating("tf.atanh ops.Arctanh", "Atanh"),
    floating("tf.erf ops.Erf", "Erf"),
    floating("tf.erfc ops.Erfc", "Erfc"),
    floating("tf.is_inf ops.Isinf", "IsInf"),
    floating("tf.is_nan ops.Isnan", "IsNan"),
    floating("tf.is_finite ops.Isfinite", "IsFinite"),
    {"ops.Log2", logarithm, 2},
    {"ops.Log10", logarithm, 10},
    {"tf.round ops.Round", round},
    pairing("tf.add ops.Add", "AddV2"),
    {"tf.bias_add", addBias, 0, second},
    pairing("tf.subtract ops.Subtract", "Sub"),
    pairing("tf.multiply ops.Multiply", "Mul"),
    pairing("tf.floor_div ops.FloorDivide", "FloorDiv"),
    pairing("tf.floormod ops.Mod", "FloorMod"),
    pairing("tf.divide_no_nan ops.DivideNoNan", "DivNoNan"),
    pairing("tf.pow ops.Power", "Pow"),
    pairing("tf.minimum ops.Minimum", "Minimum"),
    pairing("tf.maximum ops.Maximum", "Maximum"),
    pairing("tf.squared_difference", "SquaredDifference"),
    {.names = "tf.atan2 ops.Arctan2", .read = binary, .parameters = "y|x|x2", .function = "Atan2"},
    pairing("tf.less ops.Less", "Less"),
    pairing("tf.less_equal ops.LessEqual", "LessEqual"),
    pairing("tf.greater ops.Greater", "Greater"),
    pairing("tf.greater_equal ops.GreaterEqual", "GreaterEqual"),
    {.names = "tf.equal tf.eq ops.Equal", .read = binary, .parameters = "y|x2|other", .function = "Equal"},
    {.names = "tf.not_equal tf.ne ops.NotEqual", .read = binary, .parameters = "y|x2|other", .function = "NotEqual"},
    {"tf.truediv ops.TrueDivide ops.Divide", divide, 0, second},
    {"tf.logical_not ops.LogicalNot", logical},
    {"tf.logical_and ops.LogicalAnd", logical, Binary::And, second},
    {"tf.logical_or ops.LogicalOr", logical, Binary::Or, second},
    {"ops.LogicalXor", logical, Binary::Xor, second},
    {"tf.clip_by_value ops.Clip", clip, 0, "min|clip_value_min|x_min max|clip_value_max|x_max"},
    {"tf.where ops.Where", where, 0, "yes|x|x1 no|y|x2"},
    {"tf.add_n", addAll},
    {"tf.cast tf.convert_to_tensor ops.Cast ops.ConvertToTensor", cast},
    {"tf.reduce_sum ops.Sum", reduce, Reduce::Sum},
    {"tf.reduce_mean ops.Mean", reduce, Reduce::Mean},
    {"tf.reduce_prod ops.Prod", reduce, Reduce::Prod},
    {"tf.reduce_min ops.Min", reduce, Reduce::Min},
    {"tf.reduce_max ops.Max", reduce, Reduce::Max},
    {"tf.reduce_all ops.All", reduce, Reduce::All},
    {"tf.reduce_any ops.Any", reduce, Reduce::Any},
    {"tf.reduce_variance ops.Var", variance, 0},
    {"tf.reduce_std ops.Std", variance, 1},
    {"tf.reduce_logsumexp ops.Logsumexp",
     [](const Reading& n) { return logSumExp(n.x(), axesOf(n), n.flag("keepdims")); }},
    {"tf.norm ops.Norm", norm},
    {"tf.argmax ops.Argmax", argReduce, ArgReduce::Max},
    {"tf.argmin ops.Argmin", argReduce, ArgReduce::Min},
    {"tf.cumsum ops.Cumsum", accumulate, 0},
    {"tf.cumprod ops.Cumprod", accumulate, 1},
    {"tf.top_k ops.TopK", topK},
    {"tf.matmul ops.Matmul", matMul, 0, second},
    {"tf.tensordot ops.Tensordot", tensorDot, 0, second},
    {"ops.Einsum", einsum, 0, "second third fourth"},
    {"TensorFlowOpLayer", nodeDefinition},
};

}  // namespace

Rows arithmeticRows() { return rows; }

}  // namespace ferry::keras
