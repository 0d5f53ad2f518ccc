// Ops that pick, place or find elements by index.
#include <algorithm>

#include "base/error.h"
#include "base/words.h"
#include "formats/tensorflow/ops/table.h"
#include "ops/formulas/generators.h"
#include "ops/formulas/segments.h"
#include "ops/formulas/short_formulas.h"

namespace ferry::tensorflow {
namespace {

Expr asIndices(const Expr& x) { return x->dtype() == DType::Int64 ? x : x.cast(DType::Int32); }
Combine combineOf(const Reading& n) { return n.variant<Combine>(); }

// With IGNORE a gather gives zeros for an index that is out of range, and a scatter skips it.
bool ignoresBadIndices(const Reading& n) {
  const std::string policy = n.string("bad_indices_policy");
  if (!policy.empty() && !hasWord("DEFAULT ERROR IGNORE", policy)) invalid("its bad_indices_policy is ", policy);
  return policy == "IGNORE";
}

// For each row of coordinates, whether it lies within `shape`.
Expr areInside(const Expr& indices, const Shape& shape) {
  Builder& b = indices.builder();
  Value* sizes = b.sizes(part(shape, 0, indices->dim(-1).value()), indices->dtype());
  const Expr fits = indices.binary(Binary::GreaterEqual, 0.0).binary(Binary::And, indices.binary(Binary::Less, sizes));
  return fits.reduce(Reduce::All, {-1});
}

Expr gatherNd(const Reading& n) {
  const Expr indices = asIndices(n[1]);
  if (!ignoresBadIndices(n)) return n[0].apply(GatherNd(), {indices});
  const Expr isInside = areInside(indices, n[0]->shape());
  const Expr gathered = n[0].apply(GatherNd(), {isInside.select(indices, indices.like(0))});
  Shape perRow = part(indices->shape(), 0, indices->rank() - 1);
  perRow.resize(gathered->rank(), 1);
  return isInside.reshape(perRow).select(gathered, gathered.like(0));
}

// Ignored updates go to a spare row at the end, which is then cut off.
Expr scattered(const Reading& n, const Expr& tensor, const Expr& positions, Value* updates, Combine combine) {
  const Expr indices = asIndices(positions);
  if (!ignoresBadIndices(n)) return tensor.apply(ScatterNd{combine}, {indices, updates});
  const Expr isInside = areInside(indices, tensor->shape());
  Shape spareRow(std::max<int64_t>(indices->dim(-1).value(), 1));
  spareRow[0] = tensor->dim(0);
  Shape growth(tensor->rank());
  growth[0] = 1;
  const Expr safe = isInside.select(indices, n.b.sizes(spareRow, indices->dtype()));
  const Expr grown = tensor.pad(Shape(tensor->rank()), growth);
  return grown.apply(ScatterNd{combine}, {safe, updates}).narrow(0, 0, tensor->dim(0));
}

Expr gather(const Reading& n) {
  int64_t batchAxes = n.integer("batch_dims", 0);
  batchAxes += batchAxes < 0 ? n[1]->rank() : 0;
  return n[0].apply(Gather{n.axis(2, n[0]->rank(), batchAxes), batchAxes}, {asIndices(n[1])});
}

Expr scatter(const Reading& n) { return scattered(n, n[0], n[1], n[2], combineOf(n)); }

Expr scatterOntoZeros(const Reading& n) {
  return scattered(n, filled(n.b, n.extents(2), 0, n[1]->element()), n[0], n[1], Combine::Add);
}

Expr oneHot(const Reading& n) {
  const OneHot op{n.axis("axis", n[0]->rank() + 1, -1), n.extent(1)};
  return asIndices(n[0]).apply(op, {n[2], n[3]});
}

Values topK(const Reading& n) {
  const Dim count = n.extent({"k", 1});
  const Values results = n.b.addAll(TopK{resolveAxis(-1, n[0]->rank()), count}, {n[0]});
  return {results[0], Expr(n.b, results[1]).cast(n.dtype("index_type", DType::Int32))};
}

Expr unsortedSegments(const Reading& n) { return combineSegments(n[0], n[1], n.extent(2), combineOf(n)); }

Expr segmentSizes(const Reading& n, const Dim& count) {
  const Expr ones = filled(n.b, n[1]->shape(), 1, n[0]->element());
  return combineSegments(ones, n[1], count, Combine::Add).alongAxis(0, n[0]->rank());
}

// Here a segment without rows has 0 for its minimum, maximum and mean.
Expr sortedSegments(const Reading& n) {
  const Dim count = n.has(2) ? n.extent(2) : segmentCount(n[1]);
  const Expr combined = combineSegments(n[0], n[1], count, combineOf(n));
  if (n.step.op == "SegmentMean") return combined / segmentSizes(n, count).binary(Binary::Max, 1.0);
  if (!n.step.is("SegmentMin SegmentMax")) return combined;
  return segmentSizes(n, count).binary(Binary::Equal, 0.0).select(combined.like(0), combined);
}

Expr reversedSequence(const Reading& n) {
  return reverseSequence(n[0], n[1], n.integer("seq_dim", 0), n.integer("batch_dim", 0));
}

// A negative width keeps the whole triangle.
Expr bandPart(const Reading& n) {
  const Dim rows = n[0]->dim(-2);
  const Dim columns = n[0]->dim(-1);
  const auto width = [&](size_t input, const Dim& all) { return choose(less(n.size(input), 0), all, n.size(input)); };
  return bandMask(n.b, rows, columns, width(1, rows), width(2, columns)).select(n[0], n[0].like(0));
}

Expr runningProduct(const Reading& n) {
  return cumulativeProduct(n[0], {n.axis(1, n[0]->rank()), n.flag("exclusive"), n.flag("reverse")});
}

void requireMainDiagonal(const Reading& n, size_t input) {
  if (!allEqual(n.ints(input), 0)) unsupported("it works on another diagonal than the main one");
}

Expr diagonalMatrix(const Reading& n) {
  requireMainDiagonal(n, 1);
  const Dim size = n[0]->dim(-1);
  const bool hasOptions = n.has(1);
  if (hasOptions && (n.size(2) != -1 || n.size(3) != -1)) unsupported("it makes a matrix that may not be square");
  return bandMask(n.b, size, size, 0, 0).select(n[0].unsqueeze({-1}), hasOptions ? n[4] : n[0].like(0));
}

Expr setDiagonal(const Reading& n) {
  requireMainDiagonal(n, 2);
  return withDiagonal(n[0], n[1]);
}

Expr diagonalPart(const Reading& n) {
  requireMainDiagonal(n, 1);
  const Dim rows = n[0]->dim(-2);
  const Dim columns = n[0]->dim(-1);
  const Expr positions = iota(n.b, min(rows, columns)) * sizeScalar(n.b, columns + 1, DType::Int32);
  const Expr flat = n[0].reshape(joined(part(n[0]->shape(), 0, n[0]->rank() - 2), {rows * columns}));
  return flat.apply(Gather{flat->rank() - 1}, {positions});
}

Expr invertPermutation(const Reading& n) {
  return n[0].apply(ScatterNd(), {n[0].unsqueeze({1}), iota(n.b, n[0]->dim(0), n[0]->dtype())});
}

// Only for constants, which is how tf.tensordot uses it to find its free axes.
Values listDifference(const Reading& n) {
  const Ints all = n.ints(0);
  const Ints removed = n.ints(1);
  if (!isInteger(n[0]->dtype())) unsupported("we only compute it for integers");
  Ints kept = sequence(0, std::ssize(all));
  std::erase_if(kept, [&](int64_t index) { return contains(removed, all[index]); });
  return {n.b.sizes(shapeOf(permuted(all, kept)), n[0]->dtype()),
          n.b.sizes(shapeOf(kept), n.dtype("out_idx", DType::Int32))};
}

// How many of the sorted values in the last axis come before each of the others.
Expr countBefore(const Expr& sorted, const Expr& values, Binary::Kind before) {
  return sorted.binary(before, values.unsqueeze({-1})).cast(DType::Int32).reduce(Reduce::Sum, {-1}, false);
}

Expr searchSorted(const Reading& n) {
  return countBefore(n[0].unsqueeze({1}), n[1], n.variant<Binary::Kind>()).cast(n.dtype("out_type", DType::Int32));
}

Expr bucketize(const Reading& n) {
  const std::vector<double> bounds = n.reals("boundaries");
  const Expr sorted(n.b, n.b.constant(Tensor::ofReals(DType::Float32, {std::ssize(bounds)}, bounds)));
  const DType common = n[0]->dtype() == DType::Float64 ? DType::Float64 : DType::Float32;
  return countBefore(sorted.cast(common), n[0].cast(common), Binary::LessEqual);
}

// (starts, limits, steps). Gives where each range begins among the values, with their count last, and the values.
Values raggedRange(const Reading& n) {
  const Expr span = (n[1] - n[0]).broadcast(n[2]->shape()).reshape({-1});
  const Expr steps =
      isFloat(span->dtype()) ? (span / n[2]).unary(Unary::Ceil) : -(-span).binary(Binary::FloorDiv, n[2]);
  const Expr ends = steps.binary(Binary::Max, 0.0).cast(DType::Int32).apply(CumSum());
  const Expr splits = ends.pad({1}, {0});
  const Dim total = max(n.b.readSizes(splits.narrow(0, span->dim(0), 1)).at(0), 0);
  // A value belongs to the row after all those that have ended by its position.
  const Expr rows =
      combineSegments(filled(n.b, span->shape(), 1, DType::Int32), ends, total, Combine::Add).apply(CumSum());
  const auto ofRow = [&](const Expr& x) { return x->rank() == 0 ? x : x.apply(Gather(), {rows}); };
  const Expr offsets = (iota(n.b, total) - ofRow(splits)).cast(span->dtype());
  return {splits.cast(n.dtype("Tsplits", DType::Int64)), offsets * ofRow(n[2]) + ofRow(n[0])};
}

// (shape, values, filler, splits). Rows are cut or filled to the shape, in which -1 stands for the size that fits.
Expr raggedToDense(const Reading& n) {
  if (n.strings("row_partition_types") != std::vector<std::string>{"ROW_SPLITS"})
    unsupported("we know only one ragged axis that is given by row splits");
  const Expr values = n[1];
  const Shape item = part(values->shape(), 1, values->rank());
  const Shape wanted = n[0]->rank() == 0 ? Shape(item.size() + 2, -1) : n.sizes(0);
  if (wanted.size() != item.size() + 2) invalid("it cannot give the values ", values->type(), " the shape ", wanted);
  const auto sizeOr = [&](size_t axis, const Dim& fitting) {
    if (wanted[axis].lowerBound() >= 0) return wanted[axis];
    if (wanted[axis] != -1) unsupported("a size in its shape may be negative");
    return fitting;
  };
  for (size_t axis = 0; axis < item.size(); ++axis)
    if (sizeOr(axis + 2, item[axis]) != item[axis]) unsupported("it changes the shape of its values");

  const Dim count = max(n[3]->dim(0) - 1, 0);
  const Expr splits = n[3].cast(DType::Int32);
  const Expr starts = splits.narrow(0, 0, count);
  const Expr lengths = splits.narrow(0, 1, count) - starts;
  const Dim longest = max(n.b.readSizes(lengths.pad({0}, {1}).reduce(Reduce::Max, {0})).at(0), 0);
  const auto perRow = [&](const Expr& x) { return x.pad({0}, {sizeOr(0, count) - count}).unsqueeze({1}); };
  const Expr columns = iota(n.b, sizeOr(1, longest));
  const Expr positions =
      columns.binary(Binary::Less, perRow(lengths)).select(perRow(starts) + columns + 1, columns.like(0));
  return concat(n.b, {n[2].broadcast(item).unsqueeze({0}), values}, 0).apply(Gather(), {positions});
}

constexpr int add = static_cast<int>(Combine::Add);
constexpr int multiply = static_cast<int>(Combine::Mul);
constexpr int least = static_cast<int>(Combine::Min);
constexpr int most = static_cast<int>(Combine::Max);

constexpr OpRow rows[] = {
    {"Gather GatherV2 ResourceGather", gather},
    {"GatherNd ResourceGatherNd", gatherNd},
    {"ScatterNd", scatterOntoZeros},
    {"TensorScatterUpdate", scatter},
    {"ScatterNdUpdate ResourceScatterNdUpdate", scatter, 0, "", true},
    {"TensorScatterAdd", scatter, add},
    {"TensorScatterMin", scatter, least},
    {"TensorScatterMax", scatter, most},
    {"TensorScatterSub", [](const Reading& n) { return scattered(n, n[0], n[1], -n[2], Combine::Add); }},
    {"SparseToDense", [](const Reading& n) { return densified(n[0], n[2], n[3], n.extents(1)); }},
    {"OneHot", oneHot},
    {"Where", [](const Reading& n) { return n[0].cast(DType::Bool).apply(NonZero()); }},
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
    {"RaggedRange", raggedRange, 0, "rt_nested_splits rt_dense_values"},
    {"RaggedTensorToTensor", raggedToDense},
};

}  // namespace

OpRows indexingRows() { return rows; }

}  // namespace ferry::tensorflow
