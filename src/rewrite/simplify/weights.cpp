// Folds what surrounds a convolution or a dense layer into it: batch norm, biases, padding and activations.
// The new weights are recipes, so nothing is read here but the small operands.
#include <algorithm>
#include <cmath>

#include "ir/core_ops.h"
#include "ops/convolution.h"
#include "ops/formulas/expr.h"
#include "ops/linear.h"
#include "rewrite/analysis/exactness.h"
#include "rewrite/analysis/layers.h"
#include "rewrite/simplify/absorb_clip.h"

namespace ferry {
namespace {

bool isLayer(const Op& op) { return op.traits().isLayer; }

Pattern linearLayer() {
  return opPattern(nullptr, {}, [](const Op& op) { return op.traits().isLayer && activationOf(op)->isNone(); });
}

// A constant that varies along the channels of `tensor` alone, as a vector with one entry for each; otherwise null.
Value* perChannel(Builder& b, Value* constant, const Value* tensor, int64_t axis) {
  if (constant->rank() > tensor->rank() || !tensor->dim(axis).isStatic()) return nullptr;
  const Dim size = padded(constant->shape(), tensor->rank())[axis];
  if (elementCount(constant->shape()) != size || (size != 1 && size != tensor->dim(axis))) return nullptr;
  return Expr(b, constant).reshape({size}).broadcast({tensor->dim(axis)});
}

// Shared weights would be stored twice, and those in blocks would be widened.
bool canChange(const Value* weights) {
  return weights->constant() && weights->uses().size() == 1 && !weights->constant()->blocks();
}

// Half precision has no room for the products.
bool canScale(const Value* weights, const Value* factors) {
  return canChange(weights) && isWithin(factors, highestOf(DType::Float32));
}

Rule denseInsteadOfMatMul() {
  const Capture x, weights;
  return {"dense-instead-of-matmul", op<MatMul>(x, weights), [=](const Match& m, Builder& b) -> Rewritten {
            const auto& product = *m.root().as<MatMul>();
            const int64_t rank = m[weights]->rank();
            const Shape matrix = part(m[weights]->shape(), rank - 2, rank);
            if (!weightsOf(m[weights]) || product.transposeA || !isFloat(m[x]->dtype())) return {};
            if (rank > m[x]->rank() || elementCount(matrix) != elementCount(m[weights]->shape())) return {};
            const Expr rows =
                Expr(b, m[weights]).reshape(matrix).transpose(product.transposeB ? Ints{0, 1} : Ints{1, 0});
            return b.add(Dense(), {m[x], rows});
          }};
}

Rule foldScaleAfter() {
  const Capture layer, scale;
  return {"fold-scale-after", as(layer, linearLayer()) * constant(scale), [=](const Match& m, Builder& b) -> Rewritten {
            Values operands = m.node(layer).inputs();
            Value* factors = perChannel(b, m[scale], m[layer], channelAxisOf(m.node(layer)));
            if (!factors || !canScale(operands[1], factors)) return {};
            operands[1] = Expr(b, operands[1]) * Expr(b, factors).alongAxis(0, operands[1]->rank());
            if (operands.size() > 2) operands[2] = Expr(b, operands[2]) * Expr(b, factors);
            return b.add(m.node(layer).op(), operands);
          }};
}

bool leadsToLayer(const Value* value) {
  for (const Node* node = value->producer(); node && node->outputs().size() == 1 && node->output()->uses().size() == 1;
       node = node->input()->producer()) {
    if (node->op().traits().isLayer) return activationOf(node->op())->isNone() && canChange(node->input(1));
    if (!node->is<Reshape>() && !node->is<Transpose>() && !node->is<MatMul>()) return false;
  }
  return false;
}

// Moves a factor, such as attention's, one step towards a layer whose weights will take it.
Rule hoistScale() {
  const Capture step, factor;
  const auto isStep = [](const Op& op) { return op.as<Reshape>() || op.as<Transpose>() || op.as<MatMul>(); };
  return {"hoist-scale", as(step, opPattern(nullptr, {}, isStep)) * constant(factor),
          [=](const Match& m, Builder& b) -> Rewritten {
            const std::optional<double> number = m[factor]->constant()->uniformValue();
            if (!number || !std::isfinite(*number) || m[step]->dtype() != DType::Float32 || !leadsToLayer(m[step]))
              return {};
            Values operands = m.node(step).inputs();
            operands[0] = Expr(b, operands[0]) * *number;
            return b.add(m.node(step).op(), operands);
          }};
}

// A 1-D convolution is often a 2-D one and a Squeeze, which then stands between it and its bias or activation.
Rule hoistOverReshape() {
  const Capture layer, shaped, operand;
  const Pattern result = as(shaped, op<Reshape>(as(layer, linearLayer())));
  return {"hoist-over-reshape",
          either(op<Clip>(result), either(result + constant(operand), result * constant(operand))),
          [=](const Match& m, Builder& b) -> Rewritten {
            const auto from = [](const Value* value, int64_t axis) {
              return elementCount(part(value->shape(), axis, value->rank()));
            };
            const int64_t channels = channelAxisOf(m.node(layer));
            Values others;
            for (int64_t axis = 0; m[operand] && others.empty() && axis < m[shaped]->rank(); ++axis)
              if (m[shaped]->dim(axis) == m[layer]->dim(channels) && from(m[shaped], axis) == from(m[layer], channels))
                if (Value* vector = perChannel(b, m[operand], m[shaped], axis))
                  others.push_back(Expr(b, vector).alongAxis(channels, m[layer]->rank()));
            if (m[operand] && others.empty()) return {};
            return Expr(b, m[layer]).apply(m.root().op(), others).apply(m.node(shaped).op());
          }};
}

Rule foldBiasAfter() {
  const Capture layer, bias;
  return {"fold-bias-after", as(layer, linearLayer()) + bias, [=](const Match& m, Builder& b) -> Rewritten {
            Values operands = m.node(layer).inputs();
            if (!weightsOf(m[bias]) || (operands.size() > 2 && !(operands[2]->constant() && m[bias]->constant())))
              return {};
            Value* added = perChannel(b, m[bias], m[layer], channelAxisOf(m.node(layer)));
            // Kernels start their sums from the bias, so a large one would round every product, and any first bias.
            constexpr double largestBias = 1e4;
            const auto isLarge = [](const Value* term) { return term->constant() && !isWithin(term, largestBias); };
            if (!added || (added->dtype() == DType::Float32 && isLarge(added))) return {};
            if (operands.size() > 2 && (isLarge(added) || isLarge(operands[2]))) return {};
            if (operands.size() > 2)
              operands[2] = Expr(b, operands[2]) + Expr(b, added);
            else
              operands.push_back(added);
            return b.add(m.node(layer).op(), operands);
          }};
}

Pattern layerOn(const Pattern& x, const Pattern& weights, const Pattern& bias) {
  return either(opPattern(nullptr, {x, weights}, isLayer), opPattern(nullptr, {x, weights, bias}, isLayer));
}

// A constant with one value for each of the layer's input channels, shaped to meet its weights; otherwise null.
Value* alongInputs(Builder& b, Value* constant, const Node& layer) {
  Value* values = perChannel(b, constant, layer.input(), channelAxisOf(layer));
  const Value* weights = layer.input(1);
  if (!values) return nullptr;
  if (weights->dim(-1) == values->dim(0)) return values;
  const bool isDepthwise = weights->dim(-1) == 1 && weights->dim(0) == values->dim(0);
  return isDepthwise ? Expr(b, values).alongAxis(0, weights->rank()) : static_cast<Value*>(nullptr);
}

// The weights of one result share a scale when they are quantized, so uneven factors would round some to zero.
bool canScaleInputs(const Value* weights, const Value* factors) {
  constexpr double mostSpread = 4;
  if (!factors || !canScale(weights, factors)) return false;
  std::vector<double> sizes = factors->constant()->reals();
  for (double& size : sizes) size = std::abs(size);
  return !sizes.empty() && std::ranges::max(sizes) <= mostSpread * std::ranges::min(sizes);
}

// Zero padding stays zero under a scale, so this holds for padded convolutions too.
Rule foldScaleBefore() {
  const Capture x, scale, weights, bias;
  return {"fold-scale-before", layerOn(x * constant(scale), weights, bias),
          [=](const Match& m, Builder& b) -> Rewritten {
            const Node& layer = m.root();
            Value* factors = m[x]->type() == layer.input()->type() ? alongInputs(b, m[scale], layer) : nullptr;
            if (!canScaleInputs(m[weights], factors)) return {};
            Values operands = layer.inputs();
            operands[0] = m[x];
            operands[1] = Expr(b, m[weights]) * Expr(b, factors);
            return b.add(layer.op(), operands);
          }};
}

// layer(x + shift) is layer(x) with the layer's answer to the shift in its bias, unless padding escapes the shift.
// An input's x - mean is exact, while W * x - W * mean can be all rounding. An activation is that noisy already.
Rule foldShiftBefore() {
  constexpr int64_t mostWeights = 1 << 18;  // they are read once more for this
  constexpr double mostShift = 8;
  const Capture x, shift, weights, bias;
  const Pattern shifted = x + constant(shift);
  return {"fold-shift-before", layerOn(shifted, constant(weights), constant(bias)),
          [=](const Match& m, Builder& b) -> Rewritten {
            const Node& layer = m.root();
            const bool seesAll = layer.is<Dense>() || (layer.is<Conv>() && !layer.as<Conv>()->window.isPadded());
            if (!seesAll || m[x]->type() != layer.input()->type() || m[weights]->constant()->count() > mostWeights)
              return {};
            Value* amounts = alongInputs(b, m[shift], layer);
            if (!amounts || !isWithin(amounts, mostShift) || !isNoisy(m[x])) return {};
            const Expr answer =
                (Expr(b, m[weights]) * Expr(b, amounts)).reduce(Reduce::Sum, sequence(1, m[weights]->rank()), false);
            return b.add(layer.op(), {m[x], m[weights], m[bias] ? answer + Expr(b, m[bias]) : answer});
          }};
}

// layer(x * a + c) is layer((x + c / a) * a), whose factor goes into the weights even where the shift cannot.
Rule shiftBeforeScale() {
  constexpr double mostShift = 1e3;
  const Capture x, scale, shift, weights, bias;
  return {"shift-before-scale", layerOn(x * constant(scale) + constant(shift), weights, bias),
          [=](const Match& m, Builder& b) -> Rewritten {
            const Node& layer = m.root();
            Value* factors = m[x]->type() == layer.input()->type() ? alongInputs(b, m[scale], layer) : nullptr;
            if (!canScaleInputs(m[weights], factors) || !alongInputs(b, m[shift], layer)) return {};
            const Expr moved = Expr(b, m[shift]) / Expr(b, m[scale]);
            if (!isWithin(moved, mostShift)) return {};
            Values operands = layer.inputs();
            operands[0] = Expr(b, m[x]) + moved;
            operands[1] = Expr(b, m[weights]) * Expr(b, factors);
            return b.add(layer.op(), operands);
          }};
}

// On a small image, the outer taps of a dilated kernel may only ever see padding.
Rule dropIdleTaps() {
  return {"drop-idle-taps", op<Conv>(), [](const Match& m, Builder& b) -> Rewritten {
            Conv conv = *m.root().as<Conv>();
            Values operands = m.root().inputs();
            const Ints axes = spatialAxes(conv.layout, operands[0]->rank());
            if (!weightsOf(operands[1]) || operands[1]->uses().size() > 1 || conv.window.same) return {};
            for (size_t i = 0; i < axes.size(); ++i) {
              const Dim& size = operands[0]->dim(axes[i]);
              if (!size.isStatic()) continue;
              const auto axis = static_cast<int64_t>(i) + 1;
              const int64_t all = operands[1]->dim(axis).value();
              const int64_t dilation = conv.window.dilations[i];
              const int64_t padding = conv.window.padBefore[i];
              // Tap t starts at t * dilation - padding, and moves on by `travel`.
              const Dim travel = (m.root().output()->dim(axes[i]) - 1) * conv.window.strides[i];
              const int64_t before = clamp(ceilDiv(padding - travel, dilation), 0, padding / dilation).value();
              const int64_t after =
                  clamp(all - ceilDiv(size + padding, dilation), 0, conv.window.padAfter[i] / dilation).value();
              const int64_t taps = all - before - after;
              if (taps < 1 || before + after == 0) continue;
              operands[1] = Expr(b, operands[1]).narrow(axis, before, taps);
              conv.window.padBefore[i] -= before * dilation;
              conv.window.padAfter[i] -= after * dilation;
              if (taps == 1) conv.window.dilations[i] = 1;
            }
            return operands == m.root().inputs() ? Rewritten() : b.add(conv, operands);
          }};
}

Rule foldPadding() {
  const Capture x, padding, weights, bias;
  const Pattern zeros = as(padding, op<Pad>(x, 0.0));
  return {"fold-padding", either(op<Conv>(zeros, weights), op<Conv>(zeros, weights, bias)),
          [=](const Match& m, Builder& b) -> Rewritten {
            Conv conv = *m.root().as<Conv>();
            const auto& pad = *m.node(padding).as<Pad>();
            for (const int64_t axis : {int64_t{0}, channelAxisOf(m.root())})
              if (pad.before[axis] != 0 || pad.after[axis] != 0) return {};
            if (conv.window.same || !isStatic(pad.before) || !isStatic(pad.after)) return {};
            const Ints axes = spatialAxes(conv.layout, m[x]->rank());
            for (size_t i = 0; i < axes.size(); ++i) {
              conv.window.padBefore[i] += pad.before[axes[i]].value();
              conv.window.padAfter[i] += pad.after[axes[i]].value();
            }
            Values operands = m.root().inputs();
            operands[0] = m[x];
            return b.add(conv, operands);
          }};
}

}  // namespace

std::vector<Simplification> weightsSimplifications() {
  return {denseInsteadOfMatMul(), foldScaleAfter(),   foldBiasAfter(),    foldScaleBefore(),
          foldShiftBefore(),      shiftBeforeScale(), dropIdleTaps(),     hoistScale(),
          hoistOverReshape(),     foldPadding(),      absorbClip(isLayer)};
}

}  // namespace ferry
