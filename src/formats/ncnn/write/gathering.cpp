// Gather. Embed takes rows of its own weights by int32 indices, and GridSample anything else by float positions.
#include <algorithm>

#include "formats/ncnn/write/spelling.h"
#include "formats/ncnn/write/weights.h"
#include "ir/core_ops.h"
#include "ops/indexing.h"

namespace ferry::ncnn {
namespace {

// Beyond this, a position between -1 and 1 no longer tells neighbours apart with a safe margin.
constexpr int64_t longestSampledAxis = 1 << 21;
// MemoryData is copied at every run, so a larger table is an Embed's own.
constexpr int64_t largestCopiedTable = 1 << 12;

Term* unwrapped(Speller& out, Term* indices, const Dim& size) {
  Term* isNegative = isAbove(out, apply(out, UnaryOp::Neg, indices), 0);
  return apply(out, BinaryOp::Add, indices, apply(out, BinaryOp::Mul, isNegative, sizeAsNumber(out, size)));
}

// The middles of the elements, as a plane of x and a plane of y: [2, 1, count].
Term* gridOf(Speller& out, Term* indices, const Dim& size, bool wraps) {
  const Dim count = indices->shape()[0];
  if (indices->constant() && size.isStatic()) {
    const auto length = static_cast<double>(size.value());
    std::vector<double> grid = indices->constant()->reals();
    for (double& at : grid) at = (((2 * (at < 0 ? at + length : at)) + 1) / length) - 1;
    grid.resize(2 * grid.size());
    return out.constant(floats(grid).reshaped({2, 1, count.value()}));
  }
  if (wraps) indices = unwrapped(out, indices, size);
  Term* step = size.isStatic() ? out.constant(floats({2 / static_cast<double>(size.value())}))
                               : apply(out, BinaryOp::Mul, power(out, sizeAsNumber(out, size), -1), 2);
  Term* x = apply(out, BinaryOp::Sub, apply(out, BinaryOp::Mul, apply(out, BinaryOp::Add, indices, 0.5), step), 1);
  return layer(out, Mat{{2, 1, count}}, "Padding", {reshaped(out, x, {{1, 1, count}})}, {{"behind", 1}});
}

// From [rows, 1, size] to [rows, 1, count].
Term* sampled(Speller& out, Term* rows, Term* indices, bool wraps) {
  return layer(
      out, Mat{{rows->shape()[0], 1, indices->shape()[0]}}, "GridSample",
      {rows, gridOf(out, indices, rows->shape()[2], wraps)},
      {{"sample_type", GridSampling::Nearest}, {"padding_mode", GridPadding::Zeros}, {"permute_fusion", true}});
}

// No layer turns a float into an int32. But GridSample copies bits, so it can look them up.
Term* asInt32(Speller& out, Term* indices, int64_t size, bool wraps) {
  const Constant all = Constant::computed(DType::Int32, {size}, [](int64_t begin, int64_t end) {
    return Tensor::ofInts(DType::Int32, {end - begin}, sequence(begin, end));
  });
  Term* bits = sampled(out, out.constant(all.reshaped({1, 1, size})), indices, wraps);
  setMat(bits, matOf(bits), DType::Int32);
  return reshaped(out, bits, matOf(indices));
}

// Nothing unless it is one of floats, or of bytes, which are weights with a scale of 1.
std::optional<Constant> tableOf(const Value* value) {
  const Constant* table = weightsOf(value);
  if (table && isFloat(value->dtype())) return *table;
  if (!table || !isInteger(table->dtype()) || byteSize(table->dtype()) > 1) return std::nullopt;
  return table->relabelled({table->dtype(), {{1}}});
}

Term* embedded(Speller& out, const Node& node, const Constant& table, const Mat& list) {
  const int64_t size = table.shape()[0];
  const bool wraps = node.as<Gather>()->wraps;
  Term* given = operand(out, node.input(1));
  // Embed clamps a negative index, so the model's own int32 input serves only if it cannot have one.
  Term* indices = given->isMadeBy("Dequantize") && !wraps ? reshaped(out, given->maker->inputs[0], list)
                                                          : asInt32(out, reshaped(out, given, list), size, wraps);
  const CompactWeights weights = compacted(table);
  const int64_t width = table.count() / size;
  const auto rowsOf = [&](const Constant& array, int64_t length) {
    return layer(out, Mat{{list.shape[0], length}}, "Embed", {indices, taggedArray(out, array)},
                 {{"num_output", length}, {"input_dim", size}, {"weight_data_size", array.count()}});
  };
  Term* rows = rowsOf(weights.array, width);
  return weights.rowFactors ? apply(out, BinaryOp::Mul, rows, rowsOf(*weights.rowFactors, 1)) : rows;
}

Spelled gather(Speller& out, const Node& node) {
  const Gather& op = *node.as<Gather>();
  if (op.batchAxes > 0) return cannotRun(Limit::Attribute, "with a batch");
  const Shape& shape = node.input()->shape();
  const Dim& size = shape[op.axis];
  if (size.lowerBound() > longestSampledAxis) return cannotRun(Limit::Op, "along so long an axis");
  const auto [outer, inner] = flanksOf(shape, op.axis);
  const Mat list{{elementCount(node.input(1)->shape())}};

  const std::optional<Constant> table = tableOf(node.input());
  if (table && op.axis == 0 && inner != 1 && table->count() > largestCopiedTable)
    return embedded(out, node, *table, list);

  Term* indices = operand(out, node.input(1), list);
  Term* columns = permute(out, operand(out, node.input(), {{outer, size, inner}}), {0, 2, 1});
  Term* picked = sampled(out, reshaped(out, columns, {{outer * inner, 1, size}}), indices, op.wraps);
  return permute(out, reshaped(out, picked, {{outer, inner, list.shape[0]}}), {0, 2, 1});
}

}  // namespace

std::vector<Spelling> gatheringSpellings() { return {{&kindOf<Gather>, gather}}; }

}  // namespace ferry::ncnn
