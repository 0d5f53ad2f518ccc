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

Expr indicesAt(const Reading& n, size_t index) {
  const Expr indices = n.plain(index);
  return indices->dtype() == DType::Int16 ? indices.cast(DType::Int32) : indices;
}

Values readGather(const Reading& n) {
  const int64_t batchAxes = n.integer("batch_dims") + (n.integer("batch_dims") < 0 ? n[1]->rank() : 0);
  return {n[0].apply(Gather{n.axis("axis", n[0]->rank()), batchAxes}, {indicesAt(n, 1)})};
}

Values readGatherNd(const Reading& n) { return {n[0].apply(GatherNd(), {indicesAt(n, 1)})}; }

Values readEmbeddingLookup(const Reading& n) {
  const bool dequantizes = n[1]->isQuantized() && n.resultType() == DType::Float32;
  return {(dequantizes ? Expr(n.b, asSymmetric(n[1])).apply(Dequantize()) : n[1]).apply(Gather(), {n.plain(0)})};
}

Values readScatterNd(const Reading& n) {
  const Expr updates = n.plain(1);
  const Combine combine = updates->dtype() == DType::Bool ? Combine::Max : Combine::Add;
  return {filled(n.b, n.sizes(2), 0, updates->dtype()).apply(ScatterNd{combine}, {n[0], updates})};
}

Values readSparseToDense(const Reading& n) { return {densified(n[0], n[2], n[3], n.sizes(1))}; }

Values readOneHot(const Reading& n) {
  const OneHot oneHot{n.axis("axis", n[0]->rank() + 1), n.extent(1)};
  return {n[0].apply(oneHot, {n.plain(2).reshape({}), n.plain(3).reshape({})})};
}

Values readWhere(const Reading& n) { return {n.plain(0).cast(DType::Bool).apply(NonZero())}; }

Values readSegmentSum(const Reading& n) { return {combineSegments(n[0], n[1], segmentCount(n[1]), Combine::Add)}; }

template <Combine How>
Values readUnsortedSegments(const Reading& n) {
  return {combineSegments(n[0], n[1], n.extent(2), How)};
}

Values readReverseSequence(const Reading& n) {
  const int64_t rank = n[0]->rank();
  return {reverseSequence(n[0], n[1], n.axis("seq_dim", rank), n.axis("batch_dim", rank))};
}

Values readMatrixDiag(const Reading& n) {
  const Expr diagonal = n.plain(0);
  return {withDiagonal(filled(n.b, {diagonal->dim(-1), diagonal->dim(-1)}, 0, diagonal->dtype()), diagonal)};
}

Values readMatrixSetDiag(const Reading& n) { return {withDiagonal(n.plain(0), n.plain(1))}; }

Values readSuppression(const Reading& n) {
  NonMaxSuppression suppression{n.extent(2)};
  if (n.op.code == NON_MAX_SUPPRESSION_V5) {
    const std::optional<double> sigma = n[5]->constant() ? n[5]->constant()->uniformValue() : std::nullopt;
    if (!sigma) return passThrough(n);
    suppression.sigma = *sigma;
  }
  const Values results = n.b.addAll(suppression, {n[0], n[1], n[3], n[4]});
  return n.op.code == NON_MAX_SUPPRESSION_V5 ? results : Values{results[0], results[2]};
}

Values readDetection(const Reading& n) { return n.b.addAll(readDetectionOptions(n), n.inputs()); }

}  // namespace

OperatorReaders indexingReaders() {
  return {
      {GATHER, 2, 2, readGather, Options::GatherOptions},
      {GATHER_ND, 2, 2, readGatherNd},
      {EMBEDDING_LOOKUP, 2, 2, readEmbeddingLookup},
      {SCATTER_ND, 3, 3, readScatterNd},
      {SPARSE_TO_DENSE, 4, 4, readSparseToDense, Options::SparseToDenseOptions},
      {ONE_HOT, 4, 4, readOneHot, Options::OneHotOptions},
      {WHERE, 1, 1, readWhere},
      {SEGMENT_SUM, 2, 2, readSegmentSum},
      {UNSORTED_SEGMENT_SUM, 3, 3, readUnsortedSegments<Combine::Add>},
      {UNSORTED_SEGMENT_PROD, 3, 3, readUnsortedSegments<Combine::Mul>},
      {UNSORTED_SEGMENT_MIN, 3, 3, readUnsortedSegments<Combine::Min>},
      {UNSORTED_SEGMENT_MAX, 3, 3, readUnsortedSegments<Combine::Max>},
      {REVERSE_SEQUENCE, 2, 2, readReverseSequence, Options::ReverseSequenceOptions},
      {MATRIX_DIAG, 1, 1, readMatrixDiag},
      {MATRIX_SET_DIAG, 2, 2, readMatrixSetDiag},
      {NON_MAX_SUPPRESSION_V4, 5, 5, readSuppression},
      {NON_MAX_SUPPRESSION_V5, 6, 6, readSuppression},
      {CUSTOM, 3, 3, readDetection, Options::NONE, detectionOpName},
  };
}

}  // namespace ferry::tflite
