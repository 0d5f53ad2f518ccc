// Ops that pick or place elements by index. ONNX's indices may count from the end.
#include "formats/onnx/read/reading.h"
#include "ops/formulas/indices.h"
#include "ops/formulas/segments.h"

namespace ferry::onnx {
namespace {

Combine combineOf(const Reading& n) { return n.choice<Combine>("reduction", {"none", "add", "mul", "min", "max"}); }

Expr gather(const Reading& n) {
  return n[0].apply(Gather{.axis = n.axis("axis", n[0]->rank(), 0), .wraps = true}, {n[1]});
}

Expr gatherNd(const Reading& n) { return n[0].apply(GatherNd{n.integer("batch_dims", 0), true}, {n[1]}); }

Expr gatherElements(const Reading& n) {
  return n[0].apply(GatherElements{n.axis("axis", n[0]->rank(), 0), true}, {n[1]});
}

Expr scatterNd(const Reading& n) { return n[0].apply(ScatterNd{combineOf(n), true}, {n[1], n[2]}); }

Expr scatterElements(const Reading& n) {
  return n[0].apply(ScatterElements{n.axis("axis", n[0]->rank(), 0), combineOf(n), true}, {n[1], n[2]});
}

Expr oneHot(const Reading& n) {
  const Dim depth = n.b.readSizes(n[1].cast(DType::Int64).reshape({}))[0];
  const Expr indices = n[0]->dtype() == DType::Int64 ? n[0] : n[0].cast(DType::Int32);
  const auto value = [&](int64_t index) { return n[2].reshape({2}).narrow(0, index, 1).reshape({}); };
  return unwrapped(indices, {depth})
      .apply(OneHot{n.axis("axis", indices->rank() + 1, -1), depth}, {value(1), value(0)});
}

Expr nonZero(const Reading& n) {
  // ONNX Runtime gives a scalar one axis.
  const Expr x = n[0]->rank() == 0 ? n[0].reshape({1}) : n[0];
  return x.cast(DType::Bool).apply(NonZero()).transpose({1, 0});
}

Expr positionsWhere(const Expr& mask) { return mask.apply(NonZero()).squeeze({1}); }

// An op without an axis works on the flattened input.
std::pair<Expr, int64_t> operandAndAxis(const Reading& n) {
  if (n.has("axis")) return {n[0], n.axis("axis", n[0]->rank())};
  return {n[0].reshape({-1}), 0};
}

Expr compress(const Reading& n) {
  const auto [x, axis] = operandAndAxis(n);
  return x.apply(Gather{axis}, {positionsWhere(n[1].narrow(0, 0, min(n[1]->dim(0), x->dim(axis))))});
}

// Compares every slice with every other, so its memory grows with the square of their number.
Values unique(const Reading& n) {
  const auto [x, axis] = operandAndAxis(n);
  const Dim count = x->dim(axis);
  const Expr slices = x.transpose(movingAxis(x->rank(), axis, 0)).reshape({count, -1});
  const Expr mine = slices.unsqueeze({1});
  const Expr differs = mine.binary(Binary::NotEqual, slices).cast(DType::Int32);  // [count, count, elements]
  const Expr isSame = 1 - differs.reduce(Reduce::Max, {2}, false);
  const Expr firstTwin = isSame.apply(ArgReduce{ArgReduce::Max, 1, DType::Int32});
  const Expr isFirst = firstTwin.binary(Binary::Equal, iota(n.b, count));

  Expr follows = firstTwin.unsqueeze({1}).binary(Binary::Greater, firstTwin).cast(DType::Int32);
  if (n.flag("sorted", true)) {
    // The first element in which two slices differ decides.
    const Expr decides = differs * differs.apply(CumSum{2}).binary(Binary::Equal, 1).cast(DType::Int32);
    follows = (decides * mine.binary(Binary::Greater, slices).cast(DType::Int32)).reduce(Reduce::Sum, {2}, false);
  }
  const Expr places = (follows * isFirst.cast(DType::Int32)).reduce(Reduce::Sum, {1}, false);
  const Expr isPlaced = iota(n.b, count).unsqueeze({1}).binary(Binary::Equal, places).cast(DType::Int32);
  const Expr counts = isPlaced.reduce(Reduce::Sum, {1}, false);
  const Expr used = positionsWhere(counts.binary(Binary::Greater, 0.0));
  const Expr firsts = isPlaced.apply(ArgReduce{ArgReduce::Max, 1, DType::Int32}).apply(Gather(), {used});
  return {x.apply(Gather{axis}, {firsts}), firsts.cast(DType::Int64), places.cast(DType::Int64),
          counts.apply(Gather(), {used}).cast(DType::Int64)};
}

Expr reverseSteps(const Reading& n) {
  return reverseSequence(n[0], n[1], n.integer("time_axis", 0), n.integer("batch_axis", 1));
}

// Writes each batch entry's update into a cache, from that entry's own position on.
Expr tensorScatter(const Reading& n) {
  const int64_t axis = n.axis("axis", n[0]->rank(), -2);
  if (axis == 0) invalid("it cannot write along the batch axis");
  const Ints order = movingAxis(n[0]->rank(), axis, 1);
  const Expr cache = n[0].transpose(order);
  const Expr update = n[1].transpose(order);
  const Shape rows = part(update->shape(), 0, 2);
  Expr positions = iota(n.b, rows[1]);
  if (n.hasData(2)) positions = positions + n[2].cast(DType::Int32).unsqueeze({1});
  if (n.choice<bool>("mode", {"linear", "circular"}))
    positions = positions.binary(Binary::FloorMod, sizeScalar(n.b, cache->dim(1), DType::Int32));
  const Expr indices = stack(n.b, {iota(n.b, rows[0]).unsqueeze({1}).broadcast(rows), positions.broadcast(rows)}, 2);
  return cache.apply(ScatterNd(), {indices, update}).transpose(inverse(order));
}

}  // namespace

Respellings indexingRespellings() {
  static const Respelling rows[] = {
      {"Compress", compress},
      {"Gather", gather},
      {"GatherElements", gatherElements},
      {"GatherND", gatherNd},
      {"NonZero", nonZero},
      {"OneHot", oneHot},
      {"ReverseSequence", reverseSteps},
      {"Scatter", scatterElements},
      {"ScatterElements", scatterElements},
      {"ScatterND", scatterNd},
      {"TensorScatter", tensorScatter},
      {"Unique", unique},
  };
  return rows;
}

}  // namespace ferry::onnx
