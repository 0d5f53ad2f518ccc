// Matrix products, normalisation and recurrent layers.
#include "ops/formulas/layers.h"
#include "formats/mnn/read/reading.h"
#include "ops/linear.h"
#include "ops/normalization.h"
#include "ops/recurrent.h"

namespace ferry::mnn {
namespace {

using fb::Kind;

Expr readMatMul(const Reading& n) {
  const MatMul op{n.flag("transpose_a"), n.flag("transpose_b")};
  const bool hasVector = n[0]->rank() == 1 || n[1]->rank() == 1;
  if (hasVector && (op.transposeA || op.transposeB)) unsupported("it transposes an operand beside a vector");
  Expr product = hasVector ? matrixProduct(n[0], n[1]) : n[0].apply(op, {n[1]});
  if (product->rank() == 0) product = product.reshape({1});
  return n.has(2) ? product + n[2].reshape({-1}) : product;
}

// A scale counts only together with a bias.
Expr normalized(const Reading& n, const Expr& x, const Ints& axes) {
  const Normalize op{n.flag("rms") ? Normalize::Rms : Normalize::Standard, axes, n.real("epsilon")};
  if (!n.has(2)) return x.apply(op);
  Shape shape(x->rank() - axes.at(0), 1);
  for (const int64_t axis : axes) shape[axis - axes[0]] = x->dim(axis);
  return x.apply(op, {n[1].reshape(shape), n[2].reshape(shape)});
}

// Of a list that is not a rising run of neighbours, the runtime takes only the length, and as many last axes.
Ints normalizedAxes(Ints listed, int64_t rank) {
  const Ints sorted = resolveAxes(listed, rank);
  for (int64_t& axis : listed) axis = resolveAxis(axis, rank);
  const int64_t count = std::ssize(listed);
  return count > 0 && listed == sequence(sorted[0], sorted[0] + count) ? sorted : sequence(rank - count, rank);
}

Expr readLayerNorm(const Reading& n) {
  const Expr x = n[0];
  if (itemsOf(n.site.op->inputs()).size() > 1) unsupported("we do not read it with a residual input");
  const Ints axes = normalizedAxes(n.ints("axes"), x->rank());
  if (const int64_t groups = n.integer("groups"); groups > 1)
    return normalized(n, x.reshape({x->dim(0), groups, -1}), {2}).reshape(x->shape());
  if (axes.empty()) unsupported("it names no axis");
  return normalized(n, x, axes);
}

// x * scale / sqrt(sum(x^2) + epsilon), summed over the channels or over all but the batch.
Expr readNormalize(const Reading& n) {
  const Expr x = n[0];
  const Expr sum = (x * x).reduce(Reduce::Sum, n.flag("across_space") ? sequence(1, x->rank()) : Ints{1});
  return x * (sum + n.real("epsilon")).unary(Unary::Rsqrt) * n[1].alongAxis(1, x->rank());
}

Expr readLocalResponseNorm(const Reading& n) {
  const int64_t size = n.integer("size");
  if (size < 1 || size % 2 == 0) unsupported("we read it only with an odd size");
  n.refuseFlags({"region"});
  return n[0].apply(LocalResponseNorm{channelAxis(n.layout(), n[0]->rank()), size / 2, size / 2, n.real("bias"),
                                      n.real("alpha") / static_cast<double>(size), n.real("beta")});
}

Recurrent::Direction directionOf(const Dim& count) {
  return count == 2 ? Recurrent::Direction::Both : Recurrent::Direction::Forward;
}

// As in ONNX, but that the two biases are summed.
Values readRecurrent(const Reading& n) {
  const Expr bias = n[3].reshape({n[1]->dim(0), n[1]->dim(1)});
  const RecurrentOperands operands{.x = n[0],
                                   .weights = n[1],
                                   .recurrentWeights = n[2],
                                   .bias = bias.pad({0, 0}, {0, bias->dim(1)}),
                                   .hidden = n.optional(4),
                                   .cell = n.optional(5)};
  return Recurrent{n.variant<Recurrent::Kind>(), directionOf(n[1]->dim(0))}.addTo(n.b, operands);
}

// Each direction has the gates' weights [features + size, 2 * size] and bias, the candidate's, and a recurrent bias.
Values readGru(const Reading& n) {
  constexpr size_t perDirection = 5;
  if (!n.flag("keeps_all")) unsupported("we read it only if it gives every state");
  const size_t directions = n.flag("bidirectional") ? 2 : 1;
  Values matrices;
  Values biases;
  for (size_t first = 1; matrices.size() < directions; first += perDirection) {
    const auto flat = [&](size_t slot) { return n[first + slot].reshape({-1}); };
    matrices.push_back(concat(n.b, {n[first], n[first + 2]}, 1).transpose({1, 0}));
    biases.push_back(concat(n.b, {flat(1), flat(3), flat(4)}, 0));
  }
  const Expr joint = stack(n.b, matrices, 0);
  const Dim size = n[3]->dim(1);
  const RecurrentOperands operands{.x = n[0],
                                   .weights = joint.slice({{2, 0, -size}}),
                                   .recurrentWeights = joint.slice({{2, -size, INT32_MAX}}),
                                   .bias = stack(n.b, biases, 0),
                                   .hidden = n.optional(1 + (perDirection * directions))};
  return Recurrent{.kind = Recurrent::Gru,
                   .direction = directionOf(joint->dim(0)),
                   .linearBeforeReset = n.flag("linear_before_reset")}
      .addTo(n.b, operands);
}

}  // namespace

std::vector<Respelling> layerRespellings() {
  return {{Kind::BatchMatMul, readMatMul},
          {Kind::LayerNorm, readLayerNorm},
          {Kind::LRN, readLocalResponseNorm},
          {Kind::LSTM, readRecurrent, Recurrent::Lstm},
          {Kind::MatMul, readMatMul},
          {Kind::Normalize, readNormalize},
          {Kind::RNN, readRecurrent, Recurrent::Rnn},
          {Kind::RNNSequenceGRU, readGru},
          {Kind::Softmax, [](const Reading& n) { return n[0].apply(Softmax{n.axis("axis", n[0]->rank())}); }}};
}

}  // namespace ferry::mnn
