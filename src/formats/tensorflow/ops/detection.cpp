// Choosing among overlapping boxes.
#include "ops/detection.h"

#include "formats/tensorflow/ops/table.h"
#include "ops/formulas/lists.h"
#include "ops/indexing.h"

namespace ferry::tensorflow {
namespace {

// (boxes, scores, limit, overlap threshold, score threshold, sigma); earlier versions stop sooner.
Outputs suppress(const Call& c) {
  const auto real = [&](size_t input) { return c[input].cast(DType::Float32); };
  const NonMaxSuppression op{max(c.size(2), 0), c.count() > 5 ? c.constant(5).reals().at(0) : 0};
  Value* overlap = c.count() > 3 ? real(3) : c.b.scalar(c.attributes.real("iou_threshold", 0.5));
  if (op.sigma > 0) overlap = c.b.scalar(1);  // scores then only decay
  Value* score = c.count() > 4 ? real(4) : c.b.scalar(lowestOf(DType::Float32));
  Values results = selectBoxes(c.b, op, {real(0), real(1), overlap, score});
  results[1] = Expr(c.b, results[1]).cast(c[1]->dtype());
  if (!c.attributes.flag("pad_to_max_output_size")) {
    const Dim count = max(c.b.readSizes(results[2])[0], 0);
    for (const size_t i : {0, 1}) results[i] = Expr(c.b, results[i]).narrow(0, 0, count);
  }
  if (c.count() <= 5) results.erase(results.begin() + 1);
  return results;
}

// The scores and the boxes that survive in each class of each image, as [images * classes, limit, ...].
// Unused entries have the lowest score.
Values survivors(const Call& c, const Dim& limit) {
  const Dim classes = c[1]->dim(2);
  const Dim lists = c[1]->dim(0) * classes;
  const Dim boxSets = c[0]->dim(2);  // one for all classes, or one for each
  Value* allScores = c[1].transpose({0, 2, 1}).reshape({lists, c[1]->dim(1)});
  Value* allBoxes = c[0].transpose({0, 2, 1, 3}).reshape({c[0]->dim(0) * boxSets, c[0]->dim(1), 4});
  const auto proceeds = [&](Builder& b, const Values& now) {
    return Expr(b, now[0]).binary(Binary::Less, sizeScalar(b, lists, DType::Int32));
  };
  const auto step = [&](Builder& b, const Values& now) -> Values {
    const Expr index(b, now[0]);
    const Expr boxes = getItem(b, allBoxes, index / sizeScalar(b, floorDiv(classes, boxSets), DType::Int32));
    const Values kept = selectBoxes(b, {limit}, {boxes, getItem(b, allScores, index), c[4], c[5]});
    const Expr scores =
        iota(b, limit).binary(Binary::Less, kept[2]).select(kept[1], b.scalar(lowestOf(DType::Float32)));
    return {index + 1, setItem(b, now[1], index, scores, Alike::Promised),
            setItem(b, now[2], index, boxes.apply(Gather(), {kept[0]}), Alike::Promised)};
  };
  Value* empty = newList(c.b, lists, DType::Float32);
  const Values last = c.b.loop({c.b.scalar(0, DType::Int32), empty, empty}, proceeds, step);
  return {last[1], last[2]};
}

// (boxes[images, n, sets, 4], scores[images, n, classes], limit for a class, limit for an image, the two thresholds)
Outputs suppressInEachClass(const Call& c) {
  const Dim images = c[1]->dim(0);
  const Dim limit = clamp(c.size(2), 1, c[1]->dim(1));
  const Dim candidates = c[1]->dim(2) * limit;
  const Dim total = max(c.attributes.flag("pad_per_class") ? min(c.size(3), c.size(2) * c[1]->dim(2)) : c.size(3), 0);
  const Values found = survivors(c, limit);
  const Dim missing = max(total - candidates, 0);
  const Expr lowest = c[1].like(lowestOf(DType::Float32));
  const Expr scores =
      Expr(c.b, found[0]).reshape({images, candidates}).pad({0, 0}, {0, missing}, Pad::Mode::Constant, lowest);
  const Expr boxes = Expr(c.b, found[1]).reshape({images, candidates, 4}).pad({0, 0, 0}, {0, missing, 0});

  const Values best = c.b.addAll(TopK{1, total}, {scores});
  const Expr isValid = Expr(c.b, best[0]).binary(Binary::Greater, lowest);
  const Expr chosen =
      boxes.apply(Gather{1, 1}, {best[1]}).clip(c.attributes.flag("clip_boxes", true) ? Clamp{0, 1} : Clamp());
  const Expr labels = (Expr(c.b, best[1]) / sizeScalar(c.b, limit, DType::Int32)).cast(DType::Float32);
  const Expr zero = lowest.like(0);
  return Values{isValid.unsqueeze({2}).select(chosen, zero), isValid.select(best[0], zero),
                isValid.select(labels, zero), isValid.cast(DType::Int32).reduce(Reduce::Sum, {1}, false)};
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
