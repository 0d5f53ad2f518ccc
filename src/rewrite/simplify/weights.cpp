// Folds what surrounds a convolution or a dense layer into it: batch norm, biases, padding and activations.
// The new weights are recipes, so nothing is read here but the small operands.
#include <algorithm>
#include <cmath>

#include "ir/core_ops.h"
#include "ops/convolution.h"
#include "ops/linear.h"
#include "ops/support/expr.h"
#include "rewrite/support/activation.h"
#include "rewrite/support/layers.h"

namespace ferry {
namespace {

Pattern linearLayer() {
  return opPattern(nullptr, {}, [](const Op& op) { return isLayer(op) && activationOf(op)->isNone(); });
}

// A constant that varies along the channels of `tensor` alone, as a vector with one entry for each; otherwise null.
Value* perChannel(Builder& b, Value* constant, const Value* tensor, int64_t axis) {
  if (constant->rank() > tensor->rank() || !tensor->dim(axis).isStatic()) return nullptr;
  const Dim size = padded(constant->shape(), tensor->rank())[axis];
  if (elementCount(constant->shape()) != size || (size != 1 && size != tensor->dim(axis))) return nullptr;
  return Expr(b, constant).reshape({size}).broadcast({tensor->dim(axis)});
}

// Shared weights would be stored twice, and half precision has no room for the products.
bool canScale(const Value* weights, const Value* factors) {
  if (!weights->constant() || weights->uses().size() > 1 || weights->dtype() != DType::Float32) return false;
  return std::ranges::all_of(factors->constant()->reals(), [](double factor) { return std::isfinite(factor); });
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

Rule foldBiasAfter() {
  const Capture layer, bias;
  return {"fold-bias-after", as(layer, linearLayer()) + bias, [=](const Match& m, Builder& b) -> Rewritten {
            Values operands = m.node(layer).inputs();
            if (!weightsOf(m[bias]) || (operands.size() > 2 && !(operands[2]->constant() && m[bias]->constant())))
              return {};
            Value* added = perChannel(b, m[bias], m[layer], channelAxisOf(m.node(layer)));
            if (!added) return {};
            if (operands.size() > 2)
              operands[2] = Expr(b, operands[2]) + Expr(b, added);
            else
              operands.push_back(added);
            return b.add(m.node(layer).op(), operands);
          }};
}

// Zero padding stays zero under a scale, so this holds for padded convolutions too.
Rule foldScaleBefore() {
  const Capture x, scale, weights, bias;
  const Pattern scaled = x * constant(scale);
  const Pattern pattern =
      either(opPattern(nullptr, {scaled, weights}, isLayer), opPattern(nullptr, {scaled, weights, bias}, isLayer));
  return {"fold-scale-before", pattern, [=](const Match& m, Builder& b) -> Rewritten {
            const Node& layer = m.root();
            if (m[x]->type() != layer.input()->type()) return {};
            Value* factors = perChannel(b, m[scale], m[x], channelAxisOf(layer));
            if (!factors || !canScale(m[weights], factors)) return {};
            const int64_t rank = m[weights]->rank();
            const bool isUngrouped = m[weights]->dim(-1) == factors->dim(0);
            const bool isDepthwise = m[weights]->dim(-1) == 1 && m[weights]->dim(0) == factors->dim(0);
            if (!isUngrouped && !isDepthwise) return {};
            Values operands = layer.inputs();
            operands[0] = m[x];
            operands[1] = Expr(b, m[weights]) * Expr(b, factors).alongAxis(isUngrouped ? rank - 1 : 0, rank);
            return b.add(layer.op(), operands);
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
  return {denseInsteadOfMatMul(), foldScaleAfter(), foldBiasAfter(),
          foldScaleBefore(),      foldPadding(),    absorbClip(isLayer)};
}

}  // namespace ferry
