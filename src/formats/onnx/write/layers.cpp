// Products, norms and recurrent layers.
#include <array>

#include "formats/encodings/packing.h"
#include "formats/onnx/recurrent_functions.h"
#include "formats/onnx/write/term.h"
#include "ir/core_ops.h"
#include "ops/attention.h"
#include "ops/blockwise.h"
#include "ops/einsum.h"
#include "ops/linear.h"
#include "ops/normalization.h"
#include "ops/recurrent.h"

namespace ferry::onnx {
namespace {

Term swapped(Value* x, bool swaps = true) {
  return swaps ? transposed(x, movingAxis(x->rank(), x->rank() - 1, x->rank() - 2)) : x;
}

// The quantized matrix that a float input is multiplied by; otherwise null.
const Constant* compressedWeights(const Node& node) {
  const Constant* weights = weightsOf(node.input(1));
  const bool isCompressed = weights && weights->element().isQuantized() && weights->shape().size() == 2;
  return isCompressed && !isDequantizedAtRunTime(node.input()) ? weights : nullptr;
}

// ONNX Runtime fuses a product with a dequantized matrix into a kernel that rounds the input to 8 bits. It leaves alone
// a Gemm with transposed weights, and weights with a batch axis. `weights` are [out, in].
Term exactProduct(const Term& x, int64_t rank, const Constant& weights) {
  const auto real = [](const Constant& stored) { return dequantized(stored, stored.element()); };
  if (rank == 2) return call("Gemm", {x, real(weights)}, {{"transB", 1}});
  const Term y =
      call("MatMul", {x, real(weights.transposed({1, 0}).reshaped({1, weights.shape()[1], weights.shape()[0]}))});
  return rank == 1 ? call("Squeeze", {y, ints({0})}) : y;
}

Spelling matMul(const Node& node, int64_t /*opset*/) {
  const MatMul& op = *node.as<MatMul>();
  const Term x = swapped(node.input(0), op.transposeA);
  if (const Constant* weights = compressedWeights(node))
    return exactProduct(x, node.input()->rank(), op.transposeB ? *weights : weights->transposed({1, 0}));
  return call("MatMul", {x, swapped(node.input(1), op.transposeB)});
}

Spelling dense(const Node& node, int64_t /*opset*/) {
  Value* x = node.input();
  Value* bias = node.inputs().size() > 2 ? node.input(2) : nullptr;
  if (x->rank() == 2 && isFloat(x->dtype()) && bias) return call("Gemm", {x, node.input(1), bias}, {{"transB", 1}});
  const Constant* weights = compressedWeights(node);
  const Term product = weights ? exactProduct(x, x->rank(), *weights) : call("MatMul", {x, swapped(node.input(1))});
  return bias ? call("Add", {product, bias}) : product;
}

// Its nibbles count from -8.
Spelling blockDense(const Node& node, int64_t /*opset*/) {
  const Constant* steps = node.input(1)->constant();
  const Constant* scales = node.input(2)->constant();
  if (!steps || !scales) return noSuchOp(node);
  const int64_t block = steps->count() / scales->count();
  const Constant nibbles = steps->relabelled({DType::Int8, {{1}}}).converted({DType::UInt8, {{1}, {8}}});
  const Constant packed(DType::UInt8, joined(scales->shape(), {block / 2}), packedNibbles(nibbles.bytes()));
  const Term product = call("com.microsoft.MatMulNBits",
                            {node.input(), packed, scales->converted(DType::Float32).reshaped({scales->count()})},
                            {{"N", steps->shape()[0]}, {"K", steps->shape()[1]}, {"bits", 4}, {"block_size", block}});
  return node.inputs().size() > 3 ? call("Add", {product, node.input(3)}) : product;
}

Spelling einsum(const Node& node, int64_t /*opset*/) {
  return call("Einsum", {node.inputs().begin(), node.inputs().end()}, {{"equation", node.as<Einsum>()->equation}});
}

Spelling attention(const Node& node, int64_t /*opset*/) {
  const int64_t heads = node.as<Attention>()->heads;
  return call("Attention", {node.inputs().begin(), node.inputs().end()},
              {{"q_num_heads", heads}, {"kv_num_heads", heads}, {"scale", 1.0}});
}

Spelling softmax(const Node& node, int64_t /*opset*/) {
  const Softmax& op = *node.as<Softmax>();
  return call(op.log ? "LogSoftmax" : "Softmax", {node.input()}, {{"axis", op.axis}});
}

// A norm's scale or bias, which varies along no other axes of x than [begin, end), with just those axes.
std::optional<Term> parameterOver(const Node& node, size_t index, int64_t begin, int64_t end) {
  const Value* x = node.input();
  const Shape wanted = part(x->shape(), begin, end);
  Value* given = index < node.inputs().size() ? node.input(index) : nullptr;
  if (given && end == x->rank() && given->shape() == wanted) return given;
  if (!isStatic(wanted) || (given && !given->constant())) return std::nullopt;
  const Constant values = given ? *given->constant() : Tensor::ofReals(x->dtype(), {}, {index == 1 ? 1.0 : 0.0});
  const Shape varying = part(padded(shapeOf(values.shape()), x->rank()), begin, end);
  if (elementCount(varying) != values.count()) return std::nullopt;
  const Ints shape = fixedSizes(wanted);
  return values.reshaped(fixedSizes(varying)).viewed(shape, broadcastView(fixedSizes(varying), shape));
}

// Where ONNX has no such norm, in the very form that ONNX Runtime fuses.
Spelling normalizeInParts(const Node& node, int64_t opset) {
  const Normalize& op = *node.as<Normalize>();
  Term x = node.input();
  if (x.dtype != DType::Float32) return noSuchOp(node);
  if (op.kind == Normalize::Standard) x = call("Sub", {x, reduced("ReduceMean", x, op.axes, true, opset)});
  const Term variance = reduced("ReduceMean", call("Pow", {x, scalar(2, x.dtype)}), op.axes, true, opset);
  Term y = call("Div", {x, call("Sqrt", {call("Add", {variance, scalar(op.epsilon, x.dtype)})})});
  for (size_t i = 1; i < node.inputs().size(); ++i) y = call(i == 1 ? "Mul" : "Add", {y, node.input(i)});
  return y;
}

Spelling normalize(const Node& node, int64_t opset) {
  const Normalize& op = *node.as<Normalize>();
  const int64_t rank = node.input()->rank();
  if (op.kind == Normalize::L2 || op.axes.empty()) return noSuchOp(node);
  if (op.kind == Normalize::Rms && opset < 23) return normalizeInParts(node, opset);
  const int64_t first = op.axes[0];
  if (op.axes != sequence(first, rank)) return normalizeInParts(node, opset);
  const Attribute epsilon{"epsilon", op.epsilon};
  const bool hasBias = node.inputs().size() > 2;
  const std::optional<Term> scale = parameterOver(node, 1, first, rank);
  const std::optional<Term> bias = hasBias ? parameterOver(node, 2, first, rank) : Term();
  if (op.kind == Normalize::Rms && scale && !hasBias)
    return call("RMSNormalization", {node.input(), *scale}, {{"axis", first}, epsilon});

  const bool isLayerNorm = op.kind == Normalize::Standard && opset >= 17 && scale && bias;
  // Without parameters, InstanceNormalization needs fewer ones.
  if (op.kind == Normalize::Standard && first == 2 && (!isLayerNorm || node.inputs().size() == 1)) {
    const std::optional<Term> channelScale = parameterOver(node, 1, 1, 2);
    const std::optional<Term> channelBias = parameterOver(node, 2, 1, 2);
    if (channelScale && channelBias)
      return call("InstanceNormalization", {node.input(), *channelScale, *channelBias}, {epsilon});
  }
  if (isLayerNorm) return call("LayerNormalization", {node.input(), *scale, *bias}, {{"axis", first}, epsilon});
  if (node.inputs().size() == 1 || opset < 17) return normalizeInParts(node, opset);
  return Refusal{Limit::ExtraOperand, "its scale or bias does not have the shape that ONNX asks for"};
}

Spelling localResponseNorm(const Node& node, int64_t /*opset*/) {
  const LocalResponseNorm& op = *node.as<LocalResponseNorm>();
  if (node.input()->rank() != 4 || op.before != op.after || op.alpha <= 0 || op.beta <= 0) return noSuchOp(node);
  const int64_t size = (2 * op.before) + 1;
  const Ints order = movingAxis(4, op.axis, 1);
  const Term y =
      call("LRN", {transposed(node.input(), order)},
           {{"size", size}, {"alpha", op.alpha * static_cast<double>(size)}, {"beta", op.beta}, {"bias", op.bias}});
  return op.axis == 1 ? y : call("Transpose", {y}, {{"perm", inverse(order)}});
}

void addActivations(const Recurrent& op, Attributes& attributes) {
  std::vector<std::string> names;
  std::vector<double> alphas;
  std::vector<double> betas;
  for (size_t i = 0; i < op.functions.size(); ++i) {
    const RecurrentFunction& function = recurrentFunctions.at(op.functions[i]);
    names.emplace_back(function.name);
    if (function.parameters > 0) alphas.push_back(op.alphas[i]);
    if (function.parameters > 1) betas.push_back(op.betas[i]);
  }
  if (!names.empty()) attributes.push_back({"activations", names});
  if (!alphas.empty()) attributes.push_back({"activation_alpha", alphas});
  if (!betas.empty()) attributes.push_back({"activation_beta", betas});
}

Spelling recurrent(const Node& node, int64_t /*opset*/) {
  constexpr std::array directions{"forward", "reverse", "bidirectional"};
  const Recurrent& op = *node.as<Recurrent>();
  const RecurrentOperands in = op.operandsOf(node.inputs());
  Attributes attributes{{"direction", directions.at(static_cast<size_t>(op.direction))},
                        {"hidden_size", in.recurrentWeights->dim(2).value()}};
  addActivations(op, attributes);
  if (op.clip != Clamp::unbounded) attributes.push_back({"clip", op.clip});
  if (op.couplesGates) attributes.push_back({"input_forget", 1});
  if (op.linearBeforeReset) attributes.push_back({"linear_before_reset", 1});
  const Term states =
      call(op.label(), {in.x, in.weights, in.recurrentWeights, in.bias, in.lengths, in.hidden, in.cell, in.peepholes},
           attributes);
  Terms results;
  for (size_t i = 0; i < node.outputs().size(); ++i) results.push_back(states.result(i, states.dtype));
  return results;
}

constexpr std::array<Speller, 9> spellers{{{&kindOf<Attention>, attention},
                                           {&kindOf<BlockDense>, blockDense},
                                           {&kindOf<MatMul>, matMul},
                                           {&kindOf<Dense>, dense},
                                           {&kindOf<Einsum>, einsum},
                                           {&kindOf<Softmax>, softmax},
                                           {&kindOf<Normalize>, normalize},
                                           {&kindOf<LocalResponseNorm>, localResponseNorm},
                                           {&kindOf<Recurrent>, recurrent}}};

}  // namespace

Spellers layerSpellers() { return spellers; }

}  // namespace ferry::onnx
