// Matrix products, normalisation and recurrent layers.
#include "formats/mindspore/read/reading.h"
#include "ir/core_ops.h"
#include "ops/attributes/window.h"
#include "ops/linear.h"
#include "ops/normalization.h"
#include "ops/recurrent.h"

namespace ferry::mindspore {
namespace {

using fb::Kind;

Expr readMatMul(const Reading& n) {
  const Expr weights = n[1];
  if (weightsOf(weights) && weights->rank() == 2 && !n.flag("transpose_a")) {
    Values operands{n[0], n.flag("transpose_b") ? weights : weights.transpose({1, 0})};
    if (n.has(2)) operands.push_back(n[2].reshape({-1}));
    return n.activated(Dense(), operands);
  }
  const MatMul op{n.flag("transpose_a"), n.flag("transpose_b")};
  if (!n.has(2)) return n.activated(op, n.inputs());
  return n.activated(Binary{Binary::Add}, {n[0].apply(op, {weights}), n[2]});
}

Expr readFullConnection(const Reading& n) {
  const Expr x = n[0];
  const Shape rows = n.flag("use_axis") ? part(x->shape(), 0, n.axis("axis", x->rank())) : Shape{-1};
  Values operands = n.inputs();
  operands[0] = x.reshape(joined(rows, {n[1]->dim(-1)}));
  return n.activated(Dense(), operands);
}

Expr readSoftmax(const Reading& n) {
  const bool isLog = n.kind() == Kind::LogSoftmax;
  const int64_t axis = n.integer(isLog ? "axis" : "axes");
  return n[0].apply(Softmax{resolveAxis(axis, n[0]->rank()), isLog});
}

Expr readBatchNorm(const Reading& n) {
  const Expr factor = (n[2] + n.real("epsilon")).unary(Unary::Rsqrt);
  return n[0] * factor - n[1] * factor;
}

Expr readFusedBatchNorm(const Reading& n) {
  const Expr factor = n[1] * (n[4] + n.real("epsilon")).unary(Unary::Rsqrt);
  return n[0] * factor + (n[2] - n[3] * factor);
}

// The one primitive that follows its input's format tag.
Values readInstanceNorm(const Reading& n) {
  const Expr x = n[0];
  const Layout layout = n.inputFormat() == fb::Format::NCHW ? Layout::ChannelsFirst : Layout::ChannelsLast;
  const auto perChannel = [&](size_t slot) {
    return n[slot].reshape({-1}).alongAxis(channelAxis(layout, x->rank()), x->rank());
  };
  const Normalize op{Normalize::Standard, spatialAxes(layout, x->rank()), n.real("epsilon")};
  return {x.apply(op, {perChannel(1), perChannel(2)})};
}

Expr readLayerNorm(const Reading& n) {
  const Expr x = n[0];
  const Shape parameters = part(x->shape(), n.axis("first_parameter_axis", x->rank()), x->rank());
  const Normalize op{Normalize::Standard, sequence(n.axis("first_axis", x->rank()), x->rank()), n.real("epsilon")};
  return x.apply(op, {n[1].reshape(parameters), n[2].reshape(parameters)});
}

Expr readL2Normalize(const Reading& n) {
  const int64_t rank = n[0]->rank();
  const Ints axes = resolveAxes(n.ints("axes", sequence(0, rank)), rank);
  return n.activated(Normalize{Normalize::L2, axes, n.real("epsilon")}, {n[0]});
}

Recurrent::Direction directionOf(bool bidirectional) {
  return bidirectional ? Recurrent::Direction::Both : Recurrent::Direction::Forward;
}

RecurrentOperands recurrentOperands(const Reading& n) {
  return {.x = n[0], .weights = n[1], .recurrentWeights = n[2], .bias = n[3], .hidden = n[4]};
}

Values readLstm(const Reading& n) {
  if (n.inputCount() != 6 || n.integer("projection_size") != 0 || n.real("zoneout_cell") != 0 ||
      n.real("zoneout_hidden") != 0)
    unsupported("we do not read an LSTM with packed weights, a projection or zoneout");
  RecurrentOperands operands = recurrentOperands(n);
  operands.cell = n[5];
  return Recurrent{Recurrent::Lstm, directionOf(n.flag("bidirectional"))}.addTo(n.b, operands);
}

Values readGru(const Reading& n) {
  if (n.has(5)) unsupported("we do not read a GRU with a sequence length");
  return Recurrent{Recurrent::Gru, directionOf(n.flag("bidirectional"))}.addTo(n.b, recurrentOperands(n));
}

}  // namespace

std::vector<Respelling> layerRespellings() {
  return {{Kind::BatchNorm, readBatchNorm},
          {Kind::FullConnection, readFullConnection},
          {Kind::FusedBatchNorm, readFusedBatchNorm},
          {Kind::GRU, readGru},
          {Kind::InstanceNorm, readInstanceNorm},
          {Kind::L2NormalizeFusion, readL2Normalize},
          {Kind::LayerNormFusion, readLayerNorm},
          {Kind::LogSoftmax, readSoftmax},
          {Kind::LSTM, readLstm},
          {Kind::MatMulFusion, readMatMul},
          {Kind::Softmax, readSoftmax}};
}

}  // namespace ferry::mindspore
