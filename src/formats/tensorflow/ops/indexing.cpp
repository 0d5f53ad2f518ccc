// Ops that pick, place or find elements by index.
#include <algorithm>

#include "base/error.h"
#include "formats/tensorflow/ops/table.h"
#include "ops/formulas/generators.h"
#include "ops/formulas/segments.h"
#include "ops/formulas/short_formulas.h"

namespace ferry::tensorflow {
namespace {

Expr asIndices(const Expr& x) { return x->dtype() == DType::Int64 ? x : x.cast(DType::Int32); }
Combine combineOf(const Call& c) { return static_cast<Combine>(c.variant); }

Outputs gather(const Call& c) {
  int64_t batchAxes = c.attributes.integer("batch_dims");
  batchAxes += batchAxes < 0 ? c[1]->rank() : 0;
  return c[0].apply(Gather{c.count() > 2 ? c.axis(2, c[0]->rank()) : batchAxes, batchAxes}, {asIndices(c[1])});
}

Outputs scatter(const Call& c) { return c[0].apply(ScatterNd{combineOf(c)}, {asIndices(c[1]), c[2]}); }

Outputs scatterOntoZeros(const Call& c) {
  return filled(c.b, c.extents(2), 0, c[1]->element()).apply(ScatterNd{Combine::Add}, {asIndices(c[0]), c[1]});
}

Outputs oneHot(const Call& c) {
  const OneHot op{resolveAxis(c.attributes.integer("axis", -1), c[0]->rank() + 1), max(c.size(1), 0)};
  return asIndices(c[0]).apply(op, {c[2], c[3]});
}

Outputs topK(const Call& c) {
  const Dim count = max(c.count() > 1 ? c.size(1) : c.attributes.integer("k"), 0);
  const Values results = c.b.addAll(TopK{resolveAxis(-1, c[0]->rank()), count}, {c[0]});
  return Values{results[0], Expr(c.b, results[1]).cast(c.attributes.dtype("index_type", DType::Int32))};
}

Outputs unsortedSegments(const Call& c) { return combineSegments(c[0], c[1], max(c.size(2), 0), combineOf(c)); }

Expr segmentSizes(const Call& c, const Dim& count) {
  const Expr ones = filled(c.b, c[1]->shape(), 1, c[0]->element());
  return combineSegments(ones, c[1], count, Combine::Add).alongAxis(0, c[0]->rank());
}

// Here a segment without rows has 0 for its minimum, maximum and mean.
Outputs sortedSegments(const Call& c) {
  const Dim count = c.count() > 2 ? max(c.size(2), 0) : segmentCount(c[1]);
  const Expr combined = combineSegments(c[0], c[1], count, combineOf(c));
  if (c.step.op == "SegmentMean") return combined / segmentSizes(c, count).binary(Binary::Max, 1.0);
  if (!c.step.is("SegmentMin SegmentMax")) return combined;
  return segmentSizes(c, count).binary(Binary::Equal, 0.0).select(combined.like(0), combined);
}

Outputs reversedSequence(const Call& c) {
  return reverseSequence(c[0], c[1], c.attributes.integer("seq_dim"), c.attributes.integer("batch_dim"));
}

// A negative width keeps the whole triangle.
Outputs bandPart(const Call& c) {
  const Dim rows = c[0]->dim(-2);
  const Dim columns = c[0]->dim(-1);
  const auto width = [&](size_t input, const Dim& all) { return choose(less(c.size(input), 0), all, c.size(input)); };
  return bandMask(c.b, rows, columns, width(1, rows), width(2, columns)).select(c[0], c[0].like(0));
}

Outputs runningProduct(const Call& c) {
  return cumulativeProduct(c[0],
                           {c.axis(1, c[0]->rank()), c.attributes.flag("exclusive"), c.attributes.flag("reverse")});
}

void requireMainDiagonal(const Call& c, size_t input) {
  if (c.count() > input && !allEqual(c.ints(input), 0)) unsupported("it works on another diagonal than the main one");
}

Outputs diagonalMatrix(const Call& c) {
  requireMainDiagonal(c, 1);
  const Dim size = c[0]->dim(-1);
  const bool hasOptions = c.count() > 1;
  if (hasOptions && (c.size(2) != -1 || c.size(3) != -1)) unsupported("it makes a matrix that may not be square");
  return bandMask(c.b, size, size, 0, 0).select(c[0].unsqueeze({-1}), hasOptions ? c[4] : c[0].like(0));
}

Outputs setDiagonal(const Call& c) {
  requireMainDiagonal(c, 2);
  return withDiagonal(c[0], c[1]);
}

Outputs diagonalPart(const Call& c) {
  requireMainDiagonal(c, 1);
  const Dim rows = c[0]->dim(-2);
  const Dim columns = c[0]->dim(-1);
  const Expr positions = iota(c.b, min(rows, columns)) * sizeScalar(c.b, columns + 1, DType::Int32);
  const Expr flat = c[0].reshape(joined(part(c[0]->shape(), 0, c[0]->rank() - 2), {rows * columns}));
  return flat.apply(Gather{flat->rank() - 1}, {positions});
}

Outputs invertPermutation(const Call& c) {
  return c[0].apply(ScatterNd(), {c[0].unsqueeze({1}), iota(c.b, c[0]->dim(0), c[0]->dtype())});
}

// tensordot finds its free axes this way.
Outputs listDifference(const Call& c) {
  const Ints all = c.ints(0);
  const Ints removed = c.ints(1);
  if (!isInteger(c[0]->dtype())) unsupported("we only compute it for integers");
  Ints kept = sequence(0, std::ssize(all));
  std::erase_if(kept, [&](int64_t index) { return contains(removed, all[index]); });
  return Values{c.b.sizes(shapeOf(permuted(all, kept)), c[0]->dtype()),
                c.b.sizes(shapeOf(kept), c.attributes.dtype("out_idx", DType::Int32))};
}

// How many of the sorted values in the last axis come before each of the others.
Expr countBefore(const Expr& sorted, const Expr& values, Binary::Kind before) {
  return sorted.binary(before, values.unsqueeze({-1})).cast(DType::Int32).reduce(Reduce::Sum, {-1}, false);
}

Outputs searchSorted(const Call& c) {
  return countBefore(c[0].unsqueeze({1}), c[1], static_cast<Binary::Kind>(c.variant))
      .cast(c.attributes.dtype("out_type", DType::Int32));
}

Outputs bucketize(const Call& c) {
  const std::vector<double> bounds = c.attributes.reals("boundaries");
  const Expr sorted(c.b, c.b.constant(Tensor::ofReals(DType::Float32, {std::ssize(bounds)}, bounds)));
  const DType common = c[0]->dtype() == DType::Float64 ? DType::Float64 : DType::Float32;
  return countBefore(sorted.cast(common), c[0].cast(common), Binary::LessEqual);
}

constexpr int add = static_cast<int>(Combine::Add);
constexpr int multiply = static_cast<int>(Combine::Mul);
constexpr int least = static_cast<int>(Combine::Min);
constexpr int most = static_cast<int>(Combine::Max);

constexpr OpRow rows[] = {
    {"Gather GatherV2 ResourceGather", gather},
    {"GatherNd ResourceGatherNd", [](const Call& c) -> Outputs { return c[0].apply(GatherNd(), {asIndices(c[1])}); }},
    {"ScatterNd", scatterOntoZeros},
    {"TensorScatterUpdate", scatter},
    {"ScatterNdUpdate ResourceScatterNdUpdate", scatter, 0, "", true},
    {"TensorScatterAdd", scatter, add},
    {"TensorScatterMin", scatter, least},
    {"TensorScatterMax", scatter, most},
    {"TensorScatterSub", [](const Call& c) -> Outputs { return c[0].apply(ScatterNd{Combine::Add}, {c[1], -c[2]}); }},
    {"SparseToDense", [](const Call& c) -> Outputs { return densified(c[0], c[2], c[3], c.extents(1)); }},
    {"OneHot", oneHot},
    {"Where", [](const Call& c) -> Outputs { return c[0].cast(DType::Bool).apply(NonZero()); }},
    {"TopK TopKV2", topK, 0, "values indices"},
    {"UnsortedSegmentSum", unsortedSegments, add},
    {"UnsortedSegmentProd", unsortedSegments, multiply},
    {"UnsortedSegmentMin", unsortedSegments, least},
    {"UnsortedSegmentMax", unsortedSegments, most},
    {"SegmentSum SegmentSumV2 SegmentMean", sortedSegments, add},
    {"SegmentProd SegmentProdV2", sortedSegments, multiply},
    {"SegmentMin SegmentMinV2", sortedSegments, least},
    {"SegmentMax SegmentMaxV2", sortedSegments, most},
    {"ReverseSequence", reversedSequence},
    {"MatrixBandPart", bandPart},
    {"Cumprod", runningProduct},
    {"MatrixDiag MatrixDiagV2 MatrixDiagV3", diagonalMatrix},
    {"MatrixSetDiag MatrixSetDiagV2 MatrixSetDiagV3", setDiagonal},
    {"MatrixDiagPart MatrixDiagPartV2 MatrixDiagPartV3", diagonalPart},
    {"InvertPermutation", invertPermutation},
    {"ListDiff", listDifference, 0, "out idx"},
    {"LowerBound", searchSorted, Binary::Less},
    {"UpperBound", searchSorted, Binary::LessEqual},
    {"Bucketize", bucketize},
};

}  // namespace

OpRows indexingRows() { return rows; }

}  // namespace ferry::tensorflow
