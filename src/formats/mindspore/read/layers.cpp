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

Values readMatMul(const Reading& r) {
  const auto& a = r.attributes<fb::MatMul>();
  const Expr weights = r.input(1);
  if (weightsOf(weights) && weights->rank() == 2 && !a.transpose_a()) {
    Values operands{r.input(), a.transpose_b() ? weights : weights.transpose({1, 0})};
    if (r.has(2)) operands.push_back(r.input(2).reshape({-1}));
    return {r.activated(Dense(), operands, a.activation())};
  }
  const MatMul op{a.transpose_a(), a.transpose_b()};
  if (!r.has(2)) return {r.activated(op, r.inputs(), a.activation())};
  return {r.activated(Binary{Binary::Add}, {r.input().apply(op, {weights}), r.input(2)}, a.activation())};
}

Values readFullConnection(const Reading& r) {
  const auto& a = r.attributes<fb::FullConnection>();
  const Expr x = r.input();
  const Shape rows = a.use_axis() ? part(x->shape(), 0, resolveAxis(a.axis(), x->rank())) : Shape{-1};
  Values operands = r.inputs();
  operands[0] = x.reshape(joined(rows, {r.input(1)->dim(-1)}));
  return {r.activated(Dense(), operands, a.activation())};
}

Values readSoftmax(const Reading& r) {
  const bool isLog = r.kind() == Kind::LogSoftmax;
  const int64_t axis = isLog ? r.attributes<fb::Axis>().axis() : itemAt(r.attributes<fb::Axes>().axes(), 0, "axis");
  return {r.input().apply(Softmax{resolveAxis(axis, r.input()->rank()), isLog})};
}

Values readBatchNorm(const Reading& r) {
  const Expr factor = (r.input(2) + r.attributes<fb::Epsilon>().epsilon()).unary(Unary::Rsqrt);
  return {r.input() * factor - r.input(1) * factor};
}

Values readFusedBatchNorm(const Reading& r) {
  const Expr factor = r.input(1) * (r.input(4) + r.attributes<fb::FusedBatchNorm>().epsilon()).unary(Unary::Rsqrt);
  return {r.input() * factor + (r.input(2) - r.input(3) * factor)};
}

// The one primitive that follows its input's format tag.
Values readInstanceNorm(const Reading& r) {
  const Expr x = r.input();
  const Layout layout = r.inputFormat() == fb::Format::NCHW ? Layout::ChannelsFirst : Layout::ChannelsLast;
  const auto perChannel = [&](size_t slot) {
    return r.input(slot).reshape({-1}).alongAxis(channelAxis(layout, x->rank()), x->rank());
  };
  const Normalize op{Normalize::Standard, spatialAxes(layout, x->rank()), r.attributes<fb::Epsilon>().epsilon()};
  return {x.apply(op, {perChannel(1), perChannel(2)})};
}

Values readLayerNorm(const Reading& r) {
  const auto& a = r.attributes<fb::LayerNorm>();
  const Expr x = r.input();
  const Shape parameters = part(x->shape(), resolveAxis(a.first_parameter_axis(), x->rank()), x->rank());
  const Normalize op{Normalize::Standard, sequence(resolveAxis(a.first_axis(), x->rank()), x->rank()), a.epsilon()};
  return {x.apply(op, {r.input(1).reshape(parameters), r.input(2).reshape(parameters)})};
}

Values readL2Normalize(const Reading& r) {
  const auto& a = r.attributes<fb::L2Normalize>();
  const int64_t rank = r.input()->rank();
  const Ints axes = itemsOf(a.axes()).empty() ? sequence(0, rank) : resolveAxes(intsOf(a.axes()), rank);
  return {r.activated(Normalize{Normalize::L2, axes, a.epsilon()}, {r.input()}, a.activation())};
}

Recurrent::Direction directionOf(bool bidirectional) {
  return bidirectional ? Recurrent::Direction::Both : Recurrent::Direction::Forward;
}

RecurrentOperands recurrentOperands(const Reading& r) {
  return {
      .x = r.input(0), .weights = r.input(1), .recurrentWeights = r.input(2), .bias = r.input(3), .hidden = r.input(4)};
}

Values readLstm(const Reading& r) {
  const auto& a = r.attributes<fb::Lstm>();
  if (r.inputs().size() != 6 || a.projection_size() != 0 || a.zoneout_cell() != 0 || a.zoneout_hidden() != 0)
    unsupported("we do not read an LSTM with packed weights, a projection or zoneout");
  RecurrentOperands operands = recurrentOperands(r);
  operands.cell = r.input(5);
  return Recurrent{Recurrent::Lstm, directionOf(a.bidirectional())}.addTo(r.b, operands);
}

Values readGru(const Reading& r) {
  if (r.has(5)) unsupported("we do not read a GRU with a sequence length");
  return Recurrent{Recurrent::Gru, directionOf(r.attributes<fb::Gru>().bidirectional())}.addTo(r.b,
                                                                                               recurrentOperands(r));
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
