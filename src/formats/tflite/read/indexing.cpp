// Readers of the operators that pick or place elements by index.
#include "formats/tflite/detection_options.h"
#include "formats/tflite/read/reading.h"
#include "ir/core_ops.h"
#include "ops/detection.h"
#include "ops/formulas/generators.h"
#include "ops/formulas/segments.h"

namespace ferry::tflite {
namespace {

using enum Code;

Expr indicesAt(const Reading& op, size_t index) {
  const Expr indices = op.plain(index);
  return indices->dtype() == DType::Int16 ? indices.cast(DType::Int32) : indices;
}

Values readGather(const Reading& op) {
  const auto& options = op.options<schema::GatherOptions>();
  const int64_t batchAxes = options.batch_dims() + (options.batch_dims() < 0 ? op[1]->rank() : 0);
  return {op[0].apply(Gather{resolveAxis(options.axis(), op[0]->rank()), batchAxes}, {indicesAt(op, 1)})};
}

Values readGatherNd(const Reading& op) { return {op[0].apply(GatherNd(), {indicesAt(op, 1)})}; }

Values readEmbeddingLookup(const Reading& op) {
  const bool dequantizes = op[1]->isQuantized() && op.resultType() == DType::Float32;
  return {(dequantizes ? Expr(op.b, asSymmetric(op[1])).apply(Dequantize()) : op[1]).apply(Gather(), {op.plain(0)})};
}

Values readScatterNd(const Reading& op) {
  const Expr updates = op.plain(1);
  const Combine combine = updates->dtype() == DType::Bool ? Combine::Max : Combine::Add;
  return {filled(op.b, op.sizes(2), 0, updates->dtype()).apply(ScatterNd{combine}, {op[0], updates})};
}

Values readSparseToDense(const Reading& op) { return {densified(op[0], op[2], op[3], op.sizes(1))}; }

Values readOneHot(const Reading& op) {
  const OneHot oneHot{resolveAxis(op.options<schema::OneHotOptions>().axis(), op[0]->rank() + 1), max(op.size(1), 0)};
  return {op[0].apply(oneHot, {op.plain(2).reshape({}), op.plain(3).reshape({})})};
}

Values readWhere(const Reading& op) { return {op.plain(0).cast(DType::Bool).apply(NonZero())}; }

Values readSegmentSum(const Reading& op) { return {combineSegments(op[0], op[1], segmentCount(op[1]), Combine::Add)}; }

template <Combine How>
Values readUnsortedSegments(const Reading& op) {
  return {combineSegments(op[0], op[1], max(op.size(2), 0), How)};
}

Values readReverseSequence(const Reading& op) {
  const auto& options = op.options<schema::ReverseSequenceOptions>();
  const int64_t rank = op[0]->rank();
  return {reverseSequence(op[0], op[1], resolveAxis(options.seq_dim(), rank), resolveAxis(options.batch_dim(), rank))};
}

Values readMatrixDiag(const Reading& op) {
  const Expr diagonal = op.plain(0);
  return {withDiagonal(filled(op.b, {diagonal->dim(-1), diagonal->dim(-1)}, 0, diagonal->dtype()), diagonal)};
}

Values readMatrixSetDiag(const Reading& op) { return {withDiagonal(op.plain(0), op.plain(1))}; }

Values readSuppression(const Reading& op) {
  NonMaxSuppression suppression{max(op.size(2), 0)};
  if (op.code == NON_MAX_SUPPRESSION_V5) {
    const std::optional<double> sigma = op[5]->constant() ? op[5]->constant()->uniformValue() : std::nullopt;
    if (!sigma) return passThrough(op);
    suppression.sigma = *sigma;
  }
  const Values results = op.b.addAll(suppression, {op[0], op[1], op[3], op[4]});
  return op.code == NON_MAX_SUPPRESSION_V5 ? results : Values{results[0], results[2]};
}

Values readDetection(const Reading& op) {
  return op.b.addAll(readDetectionOptions(*op.file->customOptionsOf(*op.table)), op.inputs());
}

}  // namespace

OperatorReaders indexingReaders() {
  return {
      {GATHER, 2, 2, readGather},
      {GATHER_ND, 2, 2, readGatherNd},
      {EMBEDDING_LOOKUP, 2, 2, readEmbeddingLookup},
      {SCATTER_ND, 3, 3, readScatterNd},
      {SPARSE_TO_DENSE, 4, 4, readSparseToDense},
      {ONE_HOT, 4, 4, readOneHot},
      {WHERE, 1, 1, readWhere},
      {SEGMENT_SUM, 2, 2, readSegmentSum},
      {UNSORTED_SEGMENT_SUM, 3, 3, readUnsortedSegments<Combine::Add>},
      {UNSORTED_SEGMENT_PROD, 3, 3, readUnsortedSegments<Combine::Mul>},
      {UNSORTED_SEGMENT_MIN, 3, 3, readUnsortedSegments<Combine::Min>},
      {UNSORTED_SEGMENT_MAX, 3, 3, readUnsortedSegments<Combine::Max>},
      {REVERSE_SEQUENCE, 2, 2, readReverseSequence},
      {MATRIX_DIAG, 1, 1, readMatrixDiag},
      {MATRIX_SET_DIAG, 2, 2, readMatrixSetDiag},
      {NON_MAX_SUPPRESSION_V4, 5, 5, readSuppression},
      {NON_MAX_SUPPRESSION_V5, 6, 6, readSuppression},
      {CUSTOM, 3, 3, readDetection, detectionOpName},
  };
}

}  // namespace ferry::tflite
