// Primitives that pick, place, rank or sum up elements, in tensors and in lists.
#include <cmath>

#include "formats/mindspore/data_types.h"
#include "formats/mindspore/read/reading.h"
#include "ops/formulas/lists.h"
#include "ops/indexing.h"

namespace ferry::mindspore {
namespace {

using fb::Kind;

Expr readGather(const Reading& n) {
  const Expr indices = isInteger(n[1]->dtype()) ? n[1] : n[1].cast(DType::Int32);
  return n[0].apply(Gather{.axis = n.axis(2, n[0]->rank()), .wraps = true}, {indices});
}

Expr readGatherD(const Reading& n) {
  return n[0].apply(GatherElements{n.axis(1, n[0]->rank()), /*wraps=*/true}, {n[2]});
}

Expr readScatterNd(const Reading& n) {
  const Expr zeros = filled(n.b, n.sizes(2), 0, n[1]->element());
  return zeros.apply(ScatterNd(), {n[0], n[1]});
}

// Either `on` and `off` follow the depth, or one tensor that holds off, then on.
Values readOneHot(const Reading& n) {
  const auto choice = [&](bool isOn) {
    return (n.has(3) ? n[isOn ? 2 : 3] : n[2].narrow(0, isOn ? 1 : 0, 1)).reshape({});
  };
  const Dim depth = n.size(1);
  const Expr given = n[0];
  const Expr indices =
      n.has(3) ? given
               : given + given.binary(Binary::Less, 0.0).cast(given->dtype()) * sizeScalar(n.b, depth, given->dtype());
  return {indices.apply(OneHot{n.axis("axis", given->rank() + 1), depth}, {choice(true), choice(false)})};
}

Expr truePositions(const Reading& n) { return n[0].cast(DType::Bool).apply(NonZero()).cast(DType::Int32); }

Expr readWhere(const Reading& n) { return n.has(1) ? n[0].select(n[1], n[2]) : truePositions(n); }

Expr reduced(const Expr& x, fb::Reduction mode, const Ints& axes, bool keepsAxes) {
  const auto by = [&](Reduce::Kind kind, const Expr& terms) { return terms.reduce(kind, axes, keepsAxes); };
  switch (mode) {
    case fb::Reduction::Mean: return by(Reduce::Mean, x);
    case fb::Reduction::Max: return by(Reduce::Max, x);
    case fb::Reduction::Min: return by(Reduce::Min, x);
    case fb::Reduction::Prod: return by(Reduce::Prod, x);
    case fb::Reduction::Sum: return by(Reduce::Sum, x);
    case fb::Reduction::All: return by(Reduce::All, x);
    case fb::Reduction::SumOfSquares: return by(Reduce::Sum, x * x);
    case fb::Reduction::SumOfMagnitudes: return by(Reduce::Sum, x.unary(Unary::Abs));
    case fb::Reduction::L2: return by(Reduce::Sum, x * x).unary(Unary::Sqrt);
  }
  invalid("its mode is unknown");
}

Expr readReduce(const Reading& n) {
  const Expr x = n[0];
  Ints axes = n.ints(1);
  if (axes.empty() || n.flag("to_end")) axes = sequence(axes.empty() ? 0 : resolveAxis(axes[0], x->rank()), x->rank());
  const bool keepsAxes = n.flag("keep_dims") && !n.flag("to_end");
  const Expr result = reduced(x, n.enumerated<fb::Reduction>("mode"), axes, keepsAxes);
  // The kernel applies the coefficient only together with `to_end`, as for Caffe's Reduction, and takes 0 for none.
  const double coefficient = n.real("coefficient");
  const bool isScaled = n.flag("to_end") && std::abs(coefficient) > 1e-5 && isFloat(x->dtype());
  return isScaled ? result * coefficient : result;
}

Values readArg(const Reading& n) {
  const Expr x = n[0];
  const bool isMax = n.kind() == Kind::ArgMaxFusion;
  const int64_t axis = n.axis("axis", x->rank());
  Values found;  // the values, then the indices
  if (n.integer("top_k") > 1) {
    found = n.b.addAll(TopK{axis, n.integer("top_k"), isMax}, {x});
  } else {
    const Expr index = x.apply(ArgReduce{isMax ? ArgReduce::Max : ArgReduce::Min, axis, DType::Int32});
    found = {x.reduce(isMax ? Reduce::Max : Reduce::Min, {axis}, n.flag("keep_dims")),
             n.flag("keep_dims") ? index.unsqueeze({axis}) : index};
  }
  return {n.flag("gives_values") && n.outputCount == 1 ? found[0] : found[1], found[0]};
}

// No kernel reads `largest`.
Values readTopK(const Reading& n) { return n.b.addAll(TopK{n.axis("axis", n[0]->rank()), n.size(1)}, {n[0]}); }

Expr readCumSum(const Reading& n) {
  return n[0].apply(CumSum{n.axis(1, n[0]->rank()), n.flag("exclusive"), n.flag("reverse")});
}

// The element shape is the first input, and is only a hint.
Values readListReserve(const Reading& n) {
  const DType dtype = dtypeOf(n.integer("data_type"));
  return {newList(n.b, n.size(1), dtype == DType::Other ? DType::Float32 : dtype)};
}

Values readListSet(const Reading& n) {
  Value* list = n[0];
  // A list that was reserved with no room grows as it is written.
  if (listLength(list).lowerBound() == 0) list = resizeList(n.b, list, max(listLength(list), n.size(1) + 1));
  return {setItem(n.b, list, n[1], n[2], Alike::Promised)};
}

}  // namespace

std::vector<Respelling> selectionRespellings() {
  return {
      {Kind::ArgMaxFusion, readArg},
      {Kind::ArgMinFusion, readArg},
      {Kind::CumSum, readCumSum},
      {Kind::Gather, readGather},
      {Kind::GatherD, readGatherD},
      {Kind::GatherNd, [](const Reading& n) { return n.b.addAll(GatherNd(), n.inputs()); }},
      {Kind::NonZero, [](const Reading& n) { return truePositions(n).transpose({1, 0}); }},
      {Kind::OneHot, readOneHot},
      {Kind::ReduceFusion, readReduce},
      {Kind::ScatterNd, readScatterNd},
      {Kind::ScatterNdUpdate, [](const Reading& n) { return n.b.addAll(ScatterNd(), n.inputs()); }},
      {Kind::Select, readWhere},
      {Kind::TensorListFromTensor, [](const Reading& n) { return n[0]; }},
      {Kind::TensorListGetItem, [](const Reading& n) { return getItem(n.b, n[0], n[1]); }},
      {Kind::TensorListReserve, readListReserve},
      {Kind::TensorListSetItem, readListSet},
      {Kind::TensorListStack, [](const Reading& n) { return stackList(n.b, n[0]); }},
      {Kind::TensorScatterAdd, [](const Reading& n) { return n.b.addAll(ScatterNd{Combine::Add}, n.inputs()); }},
      {Kind::TopKFusion, readTopK},
      {Kind::Where, readWhere},
  };
}

}  // namespace ferry::mindspore
