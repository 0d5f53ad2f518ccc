// Matrix products.
#include "formats/ncnn/write/spelling.h"
#include "formats/ncnn/write/weights.h"
#include "ops/linear.h"
#include "rewrite/analysis/layers.h"

namespace ferry::ncnn {
namespace {

Spelled matMul(Speller& out, const Node& node) {
  const MatMul& op = *node.as<MatMul>();
  if (op.transposeA) return cannotRun(Limit::Attribute, "with its first operand transposed");
  const Shape& shape = node.output()->shape();
  const int64_t rank = std::ssize(shape);
  const std::optional<Axes> axes = Axes::of(operand(out, node.input()), shape, {rank - 2, rank - 1});
  if (!axes) return tooManyAxes();
  Terms operands;
  for (const Value* matrices : node.inputs()) operands.push_back(operand(out, matrices, axes->mat(matrices->shape())));
  return layer(out, axes->mat(shape), "MatMul", operands, {{"transB", op.transposeB}});
}

// Each row as a pixel. On many rows, InnerProduct's integer kernel is several times slower than floats.
Term* pointwise(Speller& out, const Node& node, const Dim& rows) {
  const int64_t outputs = node.input(1)->dim(0).value();
  const int64_t inputs = node.input(1)->dim(1).value();
  const LayerWeights weights(out, node, {0, 1});
  Term* columns = permute(out, reshaped(out, weights.input(), {{rows, inputs}}), {1, 0});
  Term* y =
      layer(out, Mat{{outputs, 1, rows}}, "Convolution", weights.operands(reshaped(out, columns, {{inputs, 1, rows}})),
            {{"num_output", outputs},
             {"kernel_w", 1},
             {"bias_term", weights.hasBias()},
             {"weight_data_size", outputs * inputs},
             {"int8_scale_term", 1}});
  return permute(out, reshaped(out, weights.finish(y, 0), {{outputs, rows}}), {1, 0});
}

// InnerProduct is the faster one for one row, and has the integer kernel with a fixed scale. Gemm's finds a scale
// for each row as it runs.
Spelled dense(Speller& out, const Node& node) {
  if (Verdict refusal = LayerWeights::check(node, /*hasInt8=*/true)) return *refusal;
  const Dim rows = elementCount(part(node.input()->shape(), 0, node.input()->rank() - 1));
  const int64_t outputs = node.input(1)->dim(0).value();
  const int64_t inputs = node.input(1)->dim(1).value();
  if (rows != 1 && node.input()->isQuantized()) return pointwise(out, node, rows);
  const bool isGemm = isDynamicRange(node) || rows != 1;
  const LayerWeights weights(out, node, {0, 1}, isGemm ? Storage::Tagged : Storage::Bare);
  const auto matrix = [&](int64_t width) { return isGemm ? Mat{{rows, width}} : Mat{{width}}; };
  const Terms operands = weights.operands(reshaped(out, weights.input(), matrix(inputs)));

  Attributes attributes{
      {"num_output", outputs}, {"bias_term", weights.hasBias()}, {"weight_data_size", outputs * inputs}};
  if (isGemm)
    attributes = {
        {"transB", true},      {"constantB", true},
        {"constantC", true},   {"constantN", outputs},
        {"constantK", inputs}, {"constant_broadcast_type_C", weights.hasBias() ? GemmBias::Row : GemmBias::None}};
  if (weights.isInt8()) attributes.emplace_back("int8_scale_term", 2);
  Term* y = layer(out, matrix(outputs), isGemm ? "Gemm" : "InnerProduct", operands, attributes);
  return weights.finish(y, y->rank() - 1);
}

}  // namespace

std::vector<Spelling> productSpellings() { return {{&kindOf<MatMul>, matMul}, {&kindOf<Dense>, dense}}; }

}  // namespace ferry::ncnn
