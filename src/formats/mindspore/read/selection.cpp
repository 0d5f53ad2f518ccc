// Primitives that pick, place, rank or sum up elements, in tensors and in lists.
#include "formats/mindspore/data_types.h"
#include "formats/mindspore/read/reading.h"
#include "ops/formulas/lists.h"
#include "ops/indexing.h"

namespace ferry::mindspore {
namespace {

using fb::Kind;

Values readGather(const Reading& r) {
  const Expr indices = isInteger(r.input(1)->dtype()) ? r.input(1) : r.input(1).cast(DType::Int32);
  return {r.input().apply(Gather{.axis = r.axisIn(2, r.input()->rank()), .wraps = true}, {indices})};
}

Values readGatherD(const Reading& r) {
  return {r.input().apply(GatherElements{r.axisIn(1, r.input()->rank()), /*wraps=*/true}, {r.input(2)})};
}

Values readScatterNd(const Reading& r) {
  const Expr zeros = filled(r.b, r.sizes(2), 0, r.input(1)->element());
  return {zeros.apply(ScatterNd(), {r.input(0), r.input(1)})};
}

// Either `on` and `off` follow the depth, or one tensor that holds off, then on.
Values readOneHot(const Reading& r) {
  const auto choice = [&](bool isOn) {
    return (r.has(3) ? r.input(isOn ? 2 : 3) : r.input(2).narrow(0, isOn ? 1 : 0, 1)).reshape({});
  };
  const Dim depth = r.size(1);
  const Expr given = r.input();
  const Expr indices =
      r.has(3) ? given
               : given + given.binary(Binary::Less, 0.0).cast(given->dtype()) * sizeScalar(r.b, depth, given->dtype());
  return {indices.apply(OneHot{resolveAxis(r.attributes<fb::Axis>().axis(), given->rank() + 1), depth},
                        {choice(true), choice(false)})};
}

Expr truePositions(const Reading& r) { return r.input().cast(DType::Bool).apply(NonZero()).cast(DType::Int32); }

Values readWhere(const Reading& r) { return {r.has(1) ? r.input().select(r.input(1), r.input(2)) : truePositions(r)}; }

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

Values readReduce(const Reading& r) {
  const auto& a = r.attributes<fb::Reduce>();
  const Expr x = r.input();
  Ints axes = r.has(1) ? r.ints(1) : Ints();
  if (axes.empty() || a.to_end()) axes = sequence(axes.empty() ? 0 : resolveAxis(axes[0], x->rank()), x->rank());
  const Expr result = reduced(x, a.mode(), axes, a.keep_dims());
  return {a.coefficient() != 0 && isFloat(x->dtype()) ? result * a.coefficient() : result};
}

Values readArg(const Reading& r) {
  const auto& a = r.attributes<fb::Arg>();
  const Expr x = r.input();
  const bool isMax = r.kind() == Kind::ArgMaxFusion;
  const int64_t axis = resolveAxis(a.axis(), x->rank());
  Values found;  // the values, then the indices
  if (a.top_k() > 1) {
    found = r.b.addAll(TopK{axis, a.top_k(), isMax}, {x});
  } else {
    const Expr index = x.apply(ArgReduce{isMax ? ArgReduce::Max : ArgReduce::Min, axis, DType::Int32});
    found = {x.reduce(isMax ? Reduce::Max : Reduce::Min, {axis}, a.keep_dims()),
             a.keep_dims() ? index.unsqueeze({axis}) : index};
  }
  return {a.gives_values() && r.outputCount() == 1 ? found[0] : found[1], found[0]};
}

// No kernel reads `largest`.
Values readTopK(const Reading& r) {
  return r.b.addAll(TopK{resolveAxis(r.attributes<fb::TopK>().axis(), r.input()->rank()), r.size(1)}, {r.input()});
}

Values readCumSum(const Reading& r) {
  const auto& a = r.attributes<fb::CumSum>();
  return {r.input().apply(CumSum{r.axisIn(1, r.input()->rank()), a.exclusive(), a.reverse()})};
}

// The element shape is the first input, and is only a hint.
Values readListReserve(const Reading& r) {
  const DType dtype = dtypeOf(r.attributes<fb::ListReserve>().data_type());
  return {newList(r.b, r.size(1), dtype == DType::Other ? DType::Float32 : dtype)};
}

Values readListSet(const Reading& r) {
  Value* list = r.input();
  // A list that was reserved with no room grows as it is written.
  if (listLength(list).lowerBound() == 0) list = resizeList(r.b, list, max(listLength(list), r.size(1) + 1));
  return {setItem(r.b, list, r.input(1), r.input(2), Alike::Promised)};
}

}  // namespace

std::vector<Respelling> selectionRespellings() {
  return {
      {Kind::ArgMaxFusion, readArg},
      {Kind::ArgMinFusion, readArg},
      {Kind::CumSum, readCumSum},
      {Kind::Gather, readGather},
      {Kind::GatherD, readGatherD},
      {Kind::GatherNd, [](const Reading& r) { return r.b.addAll(GatherNd(), r.inputs()); }},
      {Kind::NonZero, [](const Reading& r) -> Values { return {truePositions(r).transpose({1, 0})}; }},
      {Kind::OneHot, readOneHot},
      {Kind::ReduceFusion, readReduce},
      {Kind::ScatterNd, readScatterNd},
      {Kind::ScatterNdUpdate, [](const Reading& r) { return r.b.addAll(ScatterNd(), r.inputs()); }},
      {Kind::Select, readWhere},
      {Kind::TensorListFromTensor, [](const Reading& r) -> Values { return {r.input()}; }},
      {Kind::TensorListGetItem, [](const Reading& r) -> Values { return {getItem(r.b, r.input(), r.input(1))}; }},
      {Kind::TensorListReserve, readListReserve},
      {Kind::TensorListSetItem, readListSet},
      {Kind::TensorListStack, [](const Reading& r) -> Values { return {stackList(r.b, r.input())}; }},
      {Kind::TensorScatterAdd, [](const Reading& r) { return r.b.addAll(ScatterNd{Combine::Add}, r.inputs()); }},
      {Kind::TopKFusion, readTopK},
      {Kind::Where, readWhere},
  };
}

}  // namespace ferry::mindspore
