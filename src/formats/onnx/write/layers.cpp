// Products, norms and recurrent layers.
#include <array>

#include "formats/onnx/recurrent_functions.h"
#include "formats/onnx/write/compact_weights.h"
#include "formats/onnx/write/spelling.h"
#include "ir/core_ops.h"
#include "ops/attention.h"
#include "ops/einsum.h"
#include "ops/linear.h"
#include "ops/normalization.h"
#include "ops/recurrent.h"

namespace ferry::onnx {
namespace {

Term* swapped(Speller& out, const Value* x, bool swaps = true) {
  return swaps ? transposed(out, x, movingAxis(x->rank(), x->rank() - 1, x->rank() - 2)) : out.of(x);
}

// The matrix of nibbles that a float input is multiplied by; otherwise null.
const Constant* compressedWeights(const Node& node) {
  const Constant* weights = weightsOf(node.input(1));
  const bool isCompressed = weights && weights->element().isQuantized() && weights->element().quantization->bits != 0 &&
                            weights->shape().size() == 2;
  return isCompressed && !isDequantizedAtRunTime(node.input()) ? weights : nullptr;
}

// ONNX Runtime fuses a product with a dequantized matrix into a kernel that rounds the input to 8 bits. It leaves alone
// a Gemm with transposed weights, and weights with a batch axis. `weights` are [out, in].
Term* exactProduct(Speller& out, Term* x, int64_t rank, const Constant& weights) {
  const auto real = [&](const Constant& stored) { return dequantized(out, out.constant(stored), stored.element()); };
  if (rank == 2) return out.call("Gemm", {x, real(weights)}, {{"transB", 1}});
  Term* y =
      out.call("MatMul", {x, real(weights.transposed({1, 0}).reshaped({1, weights.shape()[1], weights.shape()[0]}))});
  return rank == 1 ? out.call("Squeeze", {y, out.ints({0})}) : y;
}

Spelled matMul(Speller& out, const Node& node) {
  const MatMul& op = *node.as<MatMul>();
  Term* x = swapped(out, node.input(0), op.transposeA);
  if (const Constant* weights = compressedWeights(node))
    return exactProduct(out, x, node.input()->rank(), op.transposeB ? *weights : weights->transposed({1, 0}));
  return out.call("MatMul", {x, swapped(out, node.input(1), op.transposeB)});
}

Spelled dense(Speller& out, const Node& node) {
  Term* x = out.input();
  Term* bias = out.input(2);
  if (Term* product = compactProduct(out, node)) return bias ? out.call("Add", {product, bias}) : product;
  if (x->rank() == 2 && isFloat(x->dtype()) && bias) return out.call("Gemm", {x, out.input(1), bias}, {{"transB", 1}});
  const Constant* weights = compressedWeights(node);
  Term* product =
      weights ? exactProduct(out, x, x->rank(), *weights) : out.call("MatMul", {x, swapped(out, node.input(1))});
  return bias ? out.call("Add", {product, bias}) : product;
}

Spelled einsum(Speller& out, const Node& node) {
  return out.call("Einsum", out.inputs(), {{"equation", node.as<Einsum>()->equation}});
}

Spelled attention(Speller& out, const Node& node) {
  const int64_t heads = node.as<Attention>()->heads;
  return out.call("Attention", out.inputs(), {{"q_num_heads", heads}, {"kv_num_heads", heads}, {"scale", 1.0}});
}

Spelled softmax(Speller& out, const Node& node) {
  const Softmax& op = *node.as<Softmax>();
  return out.call(op.log ? "LogSoftmax" : "Softmax", {out.input()}, {{"axis", op.axis}});
}

// A norm's scale or bias, which varies along no other axes of x than [begin, end), with just those axes.
// Null if it has no such form.
Term* parameterOver(Speller& out, const Node& node, size_t index, int64_t begin, int64_t end) {
  const Value* x = node.input();
  const Shape wanted = part(x->shape(), begin, end);
  Value* given = index < node.inputs().size() ? node.input(index) : nullptr;
  if (given && end == x->rank() && given->shape() == wanted) return out.of(given);
  if (!isStatic(wanted) || (given && !given->constant())) return nullptr;
  const Constant values = given ? *given->constant() : Tensor::ofReals(x->dtype(), {}, {index == 1 ? 1.0 : 0.0});
  const Shape varying = part(padded(shapeOf(values.shape()), x->rank()), begin, end);
  if (elementCount(varying) != values.count()) return nullptr;
  const Ints shape = fixedSizes(wanted);
  return out.constant(values.reshaped(fixedSizes(varying)).viewed(shape, broadcastView(fixedSizes(varying), shape)));
}

// Where ONNX has no such norm, in the very form that ONNX Runtime fuses.
Spelled normalizeInParts(Speller& out, const Node& node) {
  const Normalize& op = *node.as<Normalize>();
  Term* x = out.input();
  if (x->dtype() != DType::Float32) return noSuchOp(node);
  if (op.kind == Normalize::Standard) x = out.call("Sub", {x, reduced(out, "ReduceMean", x, op.axes, true)});
  Term* variance = reduced(out, "ReduceMean", out.call("Pow", {x, out.scalar(2, x->dtype())}), op.axes, true);
  Term* y = out.call("Div", {x, out.call("Sqrt", {out.call("Add", {variance, out.scalar(op.epsilon, x->dtype())})})});
  for (size_t i = 1; i < node.inputs().size(); ++i) y = out.call(i == 1 ? "Mul" : "Add", {y, out.input(i)});
  return y;
}

Spelled normalize(Speller& out, const Node& node) {
  const Normalize& op = *node.as<Normalize>();
  const int64_t rank = node.input()->rank();
  if (op.kind == Normalize::L2 || op.axes.empty()) return noSuchOp(node);
  if (op.kind == Normalize::Rms && out.version() < 23) return normalizeInParts(out, node);
  const int64_t first = op.axes[0];
  if (op.axes != sequence(first, rank)) return normalizeInParts(out, node);
  const Attribute epsilon{"epsilon", op.epsilon};
  const bool hasBias = node.inputs().size() > 2;
  Term* scale = parameterOver(out, node, 1, first, rank);
  Term* bias = hasBias ? parameterOver(out, node, 2, first, rank) : nullptr;
  if (op.kind == Normalize::Rms && scale && !hasBias)
    return out.call("RMSNormalization", {out.input(), scale}, {{"axis", first}, epsilon});

  const bool isLayerNorm = op.kind == Normalize::Standard && out.version() >= 17 && scale && (bias || !hasBias);
  // Without parameters, InstanceNormalization needs fewer ones.
  if (op.kind == Normalize::Standard && first == 2 && (!isLayerNorm || node.inputs().size() == 1)) {
    Term* channelScale = parameterOver(out, node, 1, 1, 2);
    Term* channelBias = parameterOver(out, node, 2, 1, 2);
    if (channelScale && channelBias)
      return out.call("InstanceNormalization", {out.input(), channelScale, channelBias}, {epsilon});
  }
  if (isLayerNorm) return out.call("LayerNormalization", {out.input(), scale, bias}, {{"axis", first}, epsilon});
  if (node.inputs().size() == 1 || out.version() < 17) return normalizeInParts(out, node);
  return Refusal{Limit::ExtraOperand, "its scale or bias does not have the shape that ONNX asks for"};
}

Spelled localResponseNorm(Speller& out, const Node& node) {
  const LocalResponseNorm& op = *node.as<LocalResponseNorm>();
  if (node.input()->rank() != 4 || op.before != op.after || op.alpha <= 0 || op.beta <= 0) return noSuchOp(node);
  const int64_t size = (2 * op.before) + 1;
  const Ints order = movingAxis(4, op.axis, 1);
  Term* y =
      out.call("LRN", {transposed(out, node.input(), order)},
               {{"size", size}, {"alpha", op.alpha * static_cast<double>(size)}, {"beta", op.beta}, {"bias", op.bias}});
  return op.axis == 1 ? y : out.call("Transpose", {y}, {{"perm", inverse(order)}});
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

Spelled recurrent(Speller& out, const Node& node) {
  constexpr std::array directions{"forward", "reverse", "bidirectional"};
  const Recurrent& op = *node.as<Recurrent>();
  const RecurrentOperands in = op.operandsOf(node.inputs());
  Attributes attributes{{"direction", directions.at(static_cast<size_t>(op.direction))},
                        {"hidden_size", in.recurrentWeights->dim(2).value()}};
  addActivations(op, attributes);
  if (op.clip != Clamp::unbounded) attributes.push_back({"clip", op.clip});
  if (op.couplesGates) attributes.push_back({"input_forget", 1});
  if (op.linearBeforeReset) attributes.push_back({"linear_before_reset", 1});
  const Values operands{in.x, in.weights, in.recurrentWeights, in.bias, in.lengths, in.hidden, in.cell, in.peepholes};
  return out.addWhole(op.label(), out.of(operands), attributes).outputs;
}

}  // namespace

std::vector<Spelling> layerSpellings() {
  return {{&kindOf<Attention>, attention},
          {&kindOf<MatMul>, matMul},
          {&kindOf<Dense>, dense},
          {&kindOf<Einsum>, einsum},
          {&kindOf<Softmax>, softmax},
          {&kindOf<Normalize>, normalize},
          {&kindOf<LocalResponseNorm>, localResponseNorm},
          {&kindOf<Recurrent>, recurrent}};
}

}  // namespace ferry::onnx
