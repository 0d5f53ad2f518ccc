#include "formats/tflite/write/gpu/constants.h"

#include <algorithm>
#include <cmath>

#include "base/words.h"
#include "ir/core_ops.h"

namespace ferry::tflite {
namespace {

// CONCATENATION crashes on constants of other types.
constexpr TypeSet joinable = f32 | i32 | boolean | q8 | qu8;
// The ops that want their first input computed.
constexpr std::string_view computedFirst =
    "RESHAPE CAST TILE TRANSPOSE STRIDED_SLICE CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED BATCH_MATMUL";

bool isReal(const Term& term) { return isFloat(term.dtype()) || term.isQuantized(); }

// A single integer passes through a float.
bool isMisreadScalar(const Term& operand) {
  constexpr double largestExactFloat = 1 << 24;
  if (isReal(operand)) return false;
  return operand.dtype() == DType::Bool || std::abs(operand.constant()->reals()[0]) > largestExactFloat;
}

bool isMisreadInBinary(const Term& operand, const Term& other, const Term& result) {
  if (gpuConstantOf(operand)->count() == 1) return isMisreadScalar(operand);
  if (!isReal(operand) || other.shape() != result.shape()) return true;
  // With four axes, or without a batch, the two ways of aligning agree.
  return result.rank() < 4 && padded(operand.shape(), result.rank())[0] != 1;
}

Term* joinedAlone(Speller& out, Term* x) { return out.call(x->type, "CONCATENATION", {x}, {{"axis", 0}}); }

Term* reshapedAs(Speller& out, Term* x, const Term& wanted) {
  return out.call(wanted.type, "RESHAPE", {x, out.sizes(wanted.shape())});
}

// Float16 stays so in the file.
Term* withoutLeadingOnes(Speller& out, const Term& operand) {
  const Constant& constant = *gpuConstantOf(operand);
  const Ints& sizes = constant.shape();
  const Ints shape(std::ranges::find_if(sizes, [](int64_t size) { return size > 1; }), sizes.end());
  Term* stored = out.constant(constant.reshaped(shape), operand.name);
  return operand.constant() ? stored : out.call(operand.type.withShape(shapeOf(shape)), "DEQUANTIZE", {stored});
}

// A single element would be written into the shader, as a float whatever its type.
Term* pickedFromPair(Speller& out, const Term& operand) {
  const Tensor one = gpuConstantOf(operand)->converted(operand.element()).load();
  Term* pair = joinedAlone(out, out.constant(Constant::splat(one, {2})));
  return out.call(operand.type.withShape({1}), "GATHER", {pair, out.ints({0})}, {{"axis", 0}});
}

}  // namespace

const Constant* gpuConstantOf(const Term& term) {
  if (term.constant()) return term.constant();
  const Constant* weights = nullptr;
  if (term.isMadeBy("DEQUANTIZE"))
    weights = term.maker->input().constant();
  else if (term.value)
    weights = weightsOf(term.value);
  return weights && weights->dtype() == DType::Float16 ? weights : nullptr;
}

bool isMisreadConstant(const Call& call, size_t slot) {
  const Term& operand = call.input(slot);
  if (operand.holdsSizes || operand.isEmpty() || !gpuConstantOf(operand)) return false;
  if (!(joinable & typeSetOf(operand.element())) || operand.element().isPerAxis()) return false;
  if (hasWord(binaryOps, call.op)) return isMisreadInBinary(operand, call.input(1 - slot), call.output());
  if (hasWord("SELECT_V2 GATHER", call.op)) return !operand.constant();  // they mix float16 up with float32
  if (call.op == "TRANSPOSE_CONV") return slot == 2;
  return slot == 0 && hasWord(computedFirst, call.op);
}

// A CONCATENATION of one input is taken to run along the batch, and its shader does not compile for a batch of one.
Term* asComputed(Speller& out, Term* constant) {
  if (gpuConstantOf(*constant)->count() == 1) return reshapedAs(out, pickedFromPair(out, *constant), *constant);
  if (constant->shape()[0] != 1) return joinedAlone(out, constant);
  return reshapedAs(out, joinedAlone(out, withoutLeadingOnes(out, *constant)), *constant);
}

bool hasWeightsOfFewAxes(const Call& call) {
  return call.input().constant() && call.input().isQuantized() && call.input().rank() < 4;
}

Terms dequantizedInFourAxes(Speller& out, const Call& call) {
  const Term& weights = call.input();
  const Shape shape = padded(weights.shape(), 4);
  Term* stored = out.constant(weights.constant()->reshaped(fixedSizes(shape)), weights.name);
  stored->attributes = weights.attributes;
  return {reshapedAs(out, out.call(call.output().type.withShape(shape), "DEQUANTIZE", {stored}), call.output())};
}

}  // namespace ferry::tflite
