// Ops that summarise, rank or accumulate along axes.
#include "formats/onnx/read/reading.h"
#include "ops/formulas/short_formulas.h"

namespace ferry::onnx {
namespace {

Ints reducedAxes(const Reading& n) {
  const Ints axes = n.ints({"axes", 1});
  return axes.empty() && !n.flag("noop_with_empty_axes") ? sequence(0, n[0]->rank()) : axes;
}

Expr reduced(const Reading& n, const Expr& x, Reduce::Kind kind = Reduce::Sum) {
  return x.reduce(kind, reducedAxes(n), n.flag("keepdims", true));
}

Expr reduce(const Reading& n) {
  auto kind = n.variant<Reduce::Kind>();
  if (n[0]->dtype() == DType::Bool) kind = kind == Reduce::Min ? Reduce::All : Reduce::Any;
  return reduced(n, n[0], kind);
}

Expr asFloat(const Expr& x) { return isFloat(x->dtype()) ? x : x.cast(DType::Float32); }

Expr euclideanNorm(const Reading& n) {
  return asFloat(reduced(n, n[0].unary(Unary::Square))).unary(Unary::Sqrt).cast(n[0]->dtype());
}

Expr logSum(const Reading& n) { return asFloat(reduced(n, n[0])).unary(Unary::Log).cast(n[0]->dtype()); }

Expr readLogSumExp(const Reading& n) {
  return logSumExp(asFloat(n[0]), reducedAxes(n), n.flag("keepdims", true)).cast(n[0]->dtype());
}

Expr argReduce(const Reading& n) {
  const int64_t axis = n.axis("axis", n[0]->rank(), 0);
  const ArgReduce op{n.variant<ArgReduce::Kind>(), axis};
  const Expr index = n.flag("select_last_index")
                         ? sizeScalar(n.b, n[0]->dim(axis) - 1, DType::Int64) - n[0].reverse({axis}).apply(op)
                         : n[0].apply(op);
  return n.flag("keepdims", true) ? index.unsqueeze({axis}) : index;
}

Values topK(const Reading& n) {
  const Dim count = n.extent({"k", 1});
  const Values results = n.b.addAll(TopK{n.axis("axis", n[0]->rank(), -1), count, n.flag("largest", true)}, {n[0]});
  return {results[0], Expr(n.b, results[1]).cast(DType::Int64)};
}

CumSum accumulation(const Reading& n) {
  return {n.axis({"axis", 1}, n[0]->rank()), n.flag("exclusive"), n.flag("reverse")};
}

Expr readCumProd(const Reading& n) { return cumulativeProduct(n[0], accumulation(n)); }

}  // namespace

Respellings reductionRespellings() {
  static const Respelling rows[] = {
      {"ArgMax", argReduce, ArgReduce::Max},
      {"ArgMin", argReduce, ArgReduce::Min},
      {"CumProd", readCumProd},
      {"CumSum", [](const Reading& n) { return n[0].apply(accumulation(n)); }},
      {"ReduceL1", [](const Reading& n) { return reduced(n, n[0].unary(Unary::Abs)); }},
      {"ReduceL2", euclideanNorm},
      {"ReduceLogSum", logSum},
      {"ReduceLogSumExp", readLogSumExp},
      {"ReduceMax", reduce, Reduce::Max},
      {"ReduceMean", reduce, Reduce::Mean},
      {"ReduceMin", reduce, Reduce::Min},
      {"ReduceProd", reduce, Reduce::Prod},
      {"ReduceSum", reduce, Reduce::Sum},
      {"ReduceSumSquare", [](const Reading& n) { return reduced(n, n[0].unary(Unary::Square)); }},
      {"TopK", topK},
  };
  return rows;
}

}  // namespace ferry::onnx
