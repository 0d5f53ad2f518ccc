#include "formats/onnx/write/compact_weights.h"

#include <bit>

#include "formats/encodings/packing.h"
#include "formats/kit/formulas.h"
#include "ir/block_weights.h"
#include "ir/core_ops.h"
#include "ops/conversion.h"
#include "ops/indexing.h"
#include "ops/linear.h"
#include "rewrite/analysis/layers.h"

namespace ferry::onnx {
namespace {

// The same integers, counted from the lowest that they can be.
Constant withoutSign(const Constant& steps, int bits) {
  const Element shifted(DType::UInt8, {{1}, {int64_t{1} << (bits - 1)}});
  return steps.relabelled({DType::Int8, {{1}}}).converted(shifted).relabelled(DType::UInt8);
}

Constant packed(const Constant& steps, int bits) {
  const Constant bytes = withoutSign(steps, bits);
  return bits == 8 ? bytes
                   : Constant(DType::UInt8, {steps.shape()[0], steps.shape()[1] / 2}, packedNibbles(bytes.bytes()));
}

Term* scalesOf(Speller& out, const Element& element) {
  const std::vector<double>& scales = element.quantization->scales;
  return out.constant(Tensor::ofReals(DType::Float32, element.isPerAxis() ? Ints{std::ssize(scales)} : Ints(), scales),
                      "scale");
}

// Null unless ONNX Runtime's ops take them.
Term* stepsOfBlocks(Speller& out, const Value* matrix, bool splitsRows) {
  constexpr int64_t smallestBlock = 16;
  constexpr int64_t largestBlock = 256;
  auto blocks = matrix->constant() ? matrix->constant()->blocks() : nullptr;
  if (!blocks || blocks->zeroPoints || blocks->bits != 4) return nullptr;
  const int64_t size = blocks->blockSize();
  if (!std::has_single_bit(static_cast<uint64_t>(size)) || size < smallestBlock || size > largestBlock) return nullptr;
  const Constant bytes = packed(blocks->steps, blocks->bits);
  Term* steps =
      out.constant(splitsRows ? bytes.reshaped(joined(blocks->scales.shape(), {size / 2})) : bytes, matrix->name);
  steps->blocks = std::move(blocks);
  return steps;
}

Term* blockProduct(Speller& out, Term* steps) {
  constexpr int64_t int8Accuracy = 4;
  const BlockWeights& blocks = *steps->blocks;
  const Constant scales = blocks.scales.converted(DType::Float32).reshaped({blocks.scales.count()});
  return out.call("com.microsoft.MatMulNBits", {out.input(), steps, out.constant(scales, "scales")},
                  {{"N", blocks.steps.shape()[0]},
                   {"K", blocks.steps.shape()[1]},
                   {"bits", blocks.bits},
                   {"block_size", blocks.blockSize()},
                   {"accuracy_level", blocks.roundsInputs ? int8Accuracy : 0}});
}

// ONNX Runtime fuses these into one kernel. The weights are unsigned, since with int8 it saturates on x86 without VNNI.
Term* integerProduct(Speller& out, Term* x, const Value* matrix) {
  const Constant& weights = *matrix->constant();
  const Types parts{Type::unranked(DType::UInt8), Type(DType::Float32, {}), Type(DType::UInt8, {})};
  const Terms rounded = out.add(parts, "DynamicQuantizeLinear", {x}).outputs;
  Term* steps = out.constant(withoutSign(weights, 8).transposed({1, 0}), matrix->name);
  Term* sums =
      callFor(out, DType::Int32, "MatMulInteger", {rounded[0], steps, rounded[2], out.scalar(128, DType::UInt8)});
  return out.call("Mul",
                  {cast(out, sums, DType::Float32), out.call("Mul", {rounded[1], scalesOf(out, weights.element())})});
}

Term* integerProductByRows(Speller& out, const Node& dense) {
  Term* x = out.input();
  if (elementCount(x->shape()) == x->shape().back()) return integerProduct(out, x, dense.input(1));
  Term* largest = reduced(out, "ReduceMax", out.call("Abs", {x}), {x->rank() - 1}, true);
  const auto [rows, sizes] = scaledRows(out, x, largest, "Max", "Div");
  return out.call("Mul", {integerProduct(out, rows, dense.input(1)), sizes});
}

// If an integer product takes the same table, they share its unsigned bytes.
Term* lookUpIntegers(Speller& out, const Node& gather, const Constant& table) {
  const Value* stored = gather.input()->producer()->input();
  const bool isShared =
      std::ranges::any_of(stored->uses(), [](const Use& use) { return use.node && multipliesIntegers(*use.node); });
  Term* steps = out.constant(isShared ? withoutSign(table, 8) : table.relabelled(DType::Int8), stored->name);
  Term* rows = cast(out, out.call("Gather", {steps, out.input(1)}), DType::Float32);
  if (isShared) rows = out.call("Sub", {rows, out.scalar(128, DType::Float32)});
  Term* scales = scalesOf(out, table.element());
  if (table.element().isPerAxis())
    scales = out.call("Unsqueeze", {out.call("Gather", {scales, out.input(1)}), out.ints({-1})});
  return out.call("Mul", {rows, scales});
}

}  // namespace

bool multipliesIntegers(const Node& node) {
  return node.is<Dense>() && isDynamicRange(node) && isSymmetricByRows(node.input(1)->element()) &&
         (node.inputs().size() < 3 || !node.input(2)->isQuantized());
}

Term* compactProduct(Speller& out, const Node& dense) {
  if (multipliesIntegers(dense)) return integerProductByRows(out, dense);
  Term* steps = stepsOfBlocks(out, dense.input(1), /*splitsRows=*/true);
  return steps ? blockProduct(out, steps) : nullptr;
}

Term* compactLookup(Speller& out, const Node& gather) {
  if (gather.as<Gather>()->axis != 0) return nullptr;
  if (Term* steps = stepsOfBlocks(out, gather.input(), /*splitsRows=*/false)) {
    Term* scales = out.constant(steps->blocks->scales.converted(DType::Float32), "scales");
    return callFor(out, DType::Float32, "com.microsoft.GatherBlockQuantized", {steps, out.input(1), scales},
                   {{"bits", steps->blocks->bits}, {"block_size", steps->blocks->blockSize()}});
  }
  const Constant* table = gather.input()->constant() ? nullptr : weightsOf(gather.input());
  const bool feedsQuantize =
      std::ranges::any_of(gather.output()->uses(), [](const Use& use) { return use.node && use.node->is<Quantize>(); });
  if (!table || table->shape().size() != 2 || !isSymmetricByRows(table->element()) || feedsQuantize) return nullptr;
  return lookUpIntegers(out, gather, *table);
}

}  // namespace ferry::onnx
