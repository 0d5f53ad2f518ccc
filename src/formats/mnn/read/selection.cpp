// Ops that pick, place, rank or sum up elements.
#include "formats/mnn/read/reading.h"
#include "ops/indexing.h"

namespace ferry::mnn {
namespace {

using fb::Kind;

// Only a table that holds nothing but the axis counts.
Expr readGather(const Reading& n) {
  const bool hasOwnAxis = n.site.op->parameter_type() == fb::Parameter::Axis;
  n.attributes.excuse("axis");
  return n[0].apply(Gather{n.axis(hasOwnAxis ? Parameter("axis") : Parameter(2), n[0]->rank(), 0)}, {n[1]});
}

Expr readGatherNd(const Reading& n) {
  const GatherNd op{n.integer("axis", 0)};
  const Expr y = n[0].apply(op, {n[1]});
  if (elementCount(part(y->shape(), 0, op.batchAxes)) != 1)
    unsupported("the runtime takes the elements for a whole batch from its first item");
  return y;
}

// The table is a BinaryOp's, whose function is -1 where updates replace.
Combine combineOf(const Reading& n) {
  switch (n.integer("function", -1)) {
    case -1: return Combine::Replace;
    case static_cast<int>(fb::BinaryFunction::ADD): return Combine::Add;
    case static_cast<int>(fb::BinaryFunction::MUL): return Combine::Mul;
    default: unsupported("we do not read it with the function ", n.string("function"));
  }
}

Expr readScatterNd(const Reading& n) {
  n.giveFormat(n.formatOf(1));
  const Expr start = n.has(3) ? n[3] : filled(n.b, n.extents(2), 0, n[1]->element());
  return start.apply(ScatterNd{combineOf(n)}, {n[0], n[1]});
}

Expr readScatterElements(const Reading& n) {
  return n[0].apply(ScatterElements{n.axis(3, n[0]->rank(), 0), combineOf(n)}, {n[1], n[2]});
}

Expr readOneHot(const Reading& n) {
  return n[0].apply(OneHot{n.axis("axis", n[0]->rank() + 1), n.extent(1)}, {n[2].reshape({}), n[3].reshape({})});
}

Expr readWhere(const Reading& n) {
  if (n.site.op->parameter_type() != fb::Parameter::Extra)
    unsupported("we do not read its old form, which pads its result");
  n.attributes.excuseAll();
  return isPositive(n[0]).apply(NonZero()).cast(DType::Int32);
}

Expr readReduction(const Reading& n) {
  const Expr x = n[0];
  const Ints axes = n.ints({"axes", 1}, sequence(0, x->rank()));
  const bool keepsAxes = n.flag("keep_dims");
  const auto by = [&](Reduce::Kind kind, const Expr& terms) { return terms.reduce(kind, axes, keepsAxes); };
  switch (n.enumerated<fb::ReductionMode>("mode")) {
    case fb::ReductionMode::Sum: return by(Reduce::Sum, x);
    case fb::ReductionMode::Mean: return by(Reduce::Mean, x);
    case fb::ReductionMode::Max: return by(Reduce::Max, x);
    case fb::ReductionMode::Min: return by(Reduce::Min, x);
    case fb::ReductionMode::Prod: return by(Reduce::Prod, x);
    case fb::ReductionMode::Any: return by(Reduce::Any, isPositive(x)).cast(x->dtype());
    case fb::ReductionMode::All: return by(Reduce::All, isNonZero(x)).cast(x->dtype());
    default: unsupported("the runtime has no kernel for its mode, ", n.string("mode"));
  }
}

Expr readArgReduce(const Reading& n) {
  if (n.formatOf() == fb::Format::NC4HW4) unsupported("we do not read Caffe's form of it");
  return n[0].apply(ArgReduce{n.variant<ArgReduce::Kind>(), n.axis("axis", n[0]->rank()), DType::Int32});
}

Values readTopK(const Reading& n) {
  return n.b.addAll(TopK{n.axis(2, n[0]->rank(), -1), n.extent(1), n.flag("largest", true)}, {n[0]});
}

Expr readCumSum(const Reading& n) {
  return n[0].apply(CumSum{n.axis(1, n[0]->rank()), n.flag("exclusive"), n.flag("reverse")});
}

}  // namespace

std::vector<Respelling> selectionRespellings() {
  return {
      {Kind::ArgMax, readArgReduce, ArgReduce::Max},
      {Kind::ArgMin, readArgReduce, ArgReduce::Min},
      {Kind::CumSum, readCumSum},
      {Kind::Gather, readGather},
      {Kind::GatherElements,
       [](const Reading& n) { return n[0].apply(GatherElements{n.axis(2, n[0]->rank(), 0)}, {n[1]}); }},
      {Kind::GatherND, readGatherNd},
      {Kind::GatherV2, readGather},
      {Kind::OneHot, readOneHot},
      {Kind::Reduction, readReduction},
      {Kind::ScatterElements, readScatterElements},
      {Kind::ScatterNd, readScatterNd},
      {Kind::TopKV2, readTopK},
      {Kind::Where, readWhere},
  };
}

}  // namespace ferry::mnn
