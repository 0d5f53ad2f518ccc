// Choosing among overlapping boxes.
#include "ops/detection.h"

#include "formats/tensorflow/ops/table.h"
#include "ops/formulas/lists.h"
#include "ops/indexing.h"

namespace ferry::tensorflow {
namespace {

// (boxes, scores, limit, overlap threshold, score threshold, sigma); earlier versions stop sooner.
Values suppress(const Reading& n) {
  const auto real = [&](size_t input) { return n[input].cast(DType::Float32); };
  const NonMaxSuppression op{n.extent(2), n.real(5, 0)};
  Value* overlap = n.has(3) ? real(3) : n.b.scalar(n.real("iou_threshold", 0.5));
  if (op.sigma > 0) overlap = n.b.scalar(1);  // soft suppression lowers scores, and drops no box for its overlap
  Value* score = n.has(4) ? real(4) : n.b.scalar(lowestOf(DType::Float32));
  Values results = selectBoxes(n.b, op, {real(0), real(1), overlap, score});
  results[1] = Expr(n.b, results[1]).cast(n[1]->dtype());
  if (!n.flag("pad_to_max_output_size")) {
    const Dim count = max(n.b.readSizes(results[2])[0], 0);
    for (const size_t i : {0, 1}) results[i] = Expr(n.b, results[i]).narrow(0, 0, count);
  }
  if (!n.has(5)) results.erase(results.begin() + 1);
  return results;
}

// The scores and the boxes that survive in each class of each image, as [images * classes, limit, ...].
// Unused entries have the lowest score.
Values survivors(const Reading& n, const Dim& limit) {
  const Dim classes = n[1]->dim(2);
  const Dim lists = n[1]->dim(0) * classes;
  const Dim boxSets = n[0]->dim(2);  // one for all classes, or one for each
  Value* allScores = n[1].transpose({0, 2, 1}).reshape({lists, n[1]->dim(1)});
  Value* allBoxes = n[0].transpose({0, 2, 1, 3}).reshape({n[0]->dim(0) * boxSets, n[0]->dim(1), 4});
  const auto proceeds = [&](Builder& b, const Values& now) {
    return Expr(b, now[0]).binary(Binary::Less, sizeScalar(b, lists, DType::Int32));
  };
  const auto step = [&](Builder& b, const Values& now) -> Values {
    const Expr index(b, now[0]);
    const Expr boxes = getItem(b, allBoxes, index / sizeScalar(b, floorDiv(classes, boxSets), DType::Int32));
    const Values kept = selectBoxes(b, {limit}, {boxes, getItem(b, allScores, index), n[4], n[5]});
    const Expr scores =
        iota(b, limit).binary(Binary::Less, kept[2]).select(kept[1], b.scalar(lowestOf(DType::Float32)));
    return {index + 1, setItem(b, now[1], index, scores, Alike::Promised),
            setItem(b, now[2], index, boxes.apply(Gather(), {kept[0]}), Alike::Promised)};
  };
  Value* empty = newList(n.b, lists, DType::Float32);
  const Values last = n.b.loop({n.b.scalar(0, DType::Int32), empty, empty}, proceeds, step);
  return {last[1], last[2]};
}

// (boxes[images, n, sets, 4], scores[images, n, classes], limit for a class, limit for an image, the two thresholds)
Values suppressInEachClass(const Reading& n) {
  const Dim images = n[1]->dim(0);
  const Dim limit = clamp(n.size(2), 1, n[1]->dim(1));
  const Dim candidates = n[1]->dim(2) * limit;
  const Dim total = max(n.flag("pad_per_class") ? min(n.size(3), n.size(2) * n[1]->dim(2)) : n.size(3), 0);
  const Values found = survivors(n, limit);
  const Dim missing = max(total - candidates, 0);
  const Expr lowest = n[1].like(lowestOf(DType::Float32));
  const Expr scores =
      Expr(n.b, found[0]).reshape({images, candidates}).pad({0, 0}, {0, missing}, Pad::Mode::Constant, lowest);
  const Expr boxes = Expr(n.b, found[1]).reshape({images, candidates, 4}).pad({0, 0, 0}, {0, missing, 0});

  const Values best = n.b.addAll(TopK{1, total}, {scores});
  const Expr isValid = Expr(n.b, best[0]).binary(Binary::Greater, lowest);
  const Expr chosen = boxes.apply(Gather{1, 1}, {best[1]}).clip(n.flag("clip_boxes", true) ? Clamp{0, 1} : Clamp());
  const Expr labels = (Expr(n.b, best[1]) / sizeScalar(n.b, limit, DType::Int32)).cast(DType::Float32);
  const Expr zero = lowest.like(0);
  return {isValid.unsqueeze({2}).select(chosen, zero), isValid.select(best[0], zero), isValid.select(labels, zero),
          isValid.cast(DType::Int32).reduce(Reduce::Sum, {1}, false)};
}

constexpr OpRow rows[] = {
    {"NonMaxSuppression NonMaxSuppressionV2 NonMaxSuppressionV3 NonMaxSuppressionV4", suppress, 0,
     "selected_indices valid_outputs"},
    {"NonMaxSuppressionV5", suppress, 0, "selected_indices selected_scores valid_outputs"},
    {"CombinedNonMaxSuppression", suppressInEachClass, 0, "nmsed_boxes nmsed_scores nmsed_classes valid_detections"},
};

}  // namespace

OpRows detectionRows() { return rows; }

}  // namespace ferry::tensorflow
