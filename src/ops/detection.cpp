#include "ops/detection.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "ops/checks/layers.h"
#include "ops/formulas/scan.h"
#include "ops/indexing.h"

namespace ferry {
namespace {

constexpr double lowestScore = std::numeric_limits<float>::lowest();
constexpr int64_t mostUnrolledClasses = 4;
// With more boxes, it pays to count those above the threshold first and sort only these.
constexpr int64_t mostSortedBoxes = 512;

void checkThresholds(Operands operands) {
  checkFloats(operands, 4, 4);
  if (operands[0].dtype() != DType::Float32) unsupported("it takes float32 boxes, not ", operands[0].dtype());
  checkRank("overlap threshold", operands[2], 0);
  checkRank("score threshold", operands[3], 0);
}

Expr firstPair(const Expr& boxes) { return boxes.narrow(-1, 0, 2); }
Expr secondPair(const Expr& boxes) { return boxes.narrow(-1, 2, 2); }

Expr cornersAround(const Expr& centre, const Expr& size) {
  const Expr half = size * 0.5;
  return concat(centre.builder(), {centre - half, centre + half}, centre->rank() - 1);
}

// [n, 2] to [n]
Expr areaOf(const Expr& sides) { return (sides.narrow(1, 0, 1) * sides.narrow(1, 1, 1)).squeeze({1}); }

// True for the first `count` of `size` entries.
Expr leading(const Dim& size, const Expr& count) { return iota(count.builder(), size).binary(Binary::Less, count); }

// A runtime may take a box again and again unless its overlap with itself reaches the threshold. So boxes without
// area, and all of them if the threshold is above 1, are exchanged for boxes far away that overlap no other.
Expr overlappingThemselves(const Expr& boxes, const Expr& threshold) {
  Builder& b = boxes.builder();
  const auto corners = [&](const std::vector<double>& values) {
    return Expr(b, b.constant(Tensor::ofReals(DType::Float32, {4}, values)));
  };
  const Expr place = iota(b, boxes->dim(0)).cast(DType::Float32).unsqueeze({1});
  const Expr spares = place * corners({0, 1, 0, 1}) + corners({-2e18, 0, -1e18, 1});
  const Expr area = areaOf(secondPair(boxes) - firstPair(boxes)).unary(Unary::Abs).unsqueeze({1});
  const Expr isReachable = threshold.binary(Binary::LessEqual, 1.0).cast(DType::Float32);
  return (area * isReachable).binary(Binary::Greater, 0.0).select(boxes, spares);
}

// selectBoxes for each row of scores[images * classes, n], with boxes[images, n, 4]. Each result gains a first axis.
Values selectInRows(Builder& b, const Dim& limit, const Values& inputs, const Dim& classes) {
  const Scan scan{.steps = inputs[1]->dim(0),
                  .mostUnrolled = mostUnrolledClasses,
                  .rows = {{DType::Int32, {1, limit}}, {DType::Float32, {1, limit}}, {DType::Int32, {1}}}};
  Value* shared = inputs[0]->dim(0) == 1 ? Expr(b, inputs[0]).squeeze({0}) : static_cast<Value*>(nullptr);
  return addScan(b, scan, {}, [&](Builder& inner, Value* row, const Values& /*states*/) {
    const auto ownBoxes = [&] {
      return rowAt(inner, inputs[0], Expr(inner, row) / sizeScalar(inner, classes, DType::Int32)).squeeze({0});
    };
    Values results =
        selectBoxes(inner, {limit},
                    {shared ? shared : ownBoxes(), rowAt(inner, inputs[1], row).squeeze({0}), inputs[2], inputs[3]});
    for (Value*& result : results) result = Expr(inner, result).unsqueeze({0});
    return results;
  });
}

// Box indices [detections], classes and scores [detections, labels for each], and how many detections are in use.
struct Detections {
  Expr boxes, classes, scores, count;
};

Detections detectOnce(Builder& b, const DetectionPostProcess& op, Values inputs) {
  const Values best = b.addAll(TopK{1, std::min(op.classesPerDetection, op.classes)}, {inputs[1]});
  inputs[1] = Expr(b, best[0]).narrow(1, 0, 1).squeeze({1});
  const Values kept = selectBoxes(b, {op.maxDetections}, inputs);
  const auto ofKept = [&](Value* table) { return Expr(b, table).apply(Gather(), {kept[0]}); };
  return {{b, kept[0]}, ofKept(best[1]), ofKept(best[0]), {b, kept[2]}};
}

Detections detectPerClass(Builder& b, const DetectionPostProcess& op, Values inputs) {
  const int64_t limit = std::min(op.detectionsPerClass, op.maxDetections);
  inputs[0] = Expr(b, inputs[0]).unsqueeze({0});
  inputs[1] = Expr(b, inputs[1]).transpose({1, 0});
  const Values kept = selectInRows(b, limit, inputs, op.classes);
  const Expr counts(b, kept[2]);
  const Expr scores = leading(limit, counts.unsqueeze({1})).select(kept[1], b.scalar(lowestScore)).reshape({-1});
  const Values best = b.addAll(TopK{0, min(op.maxDetections, scores->dim(0))}, {scores});
  const Expr places(b, best[1]);
  return {Expr(b, kept[0]).reshape({-1}).apply(Gather(), {places}), (places / limit).unsqueeze({1}),
          Expr(b, best[0]).unsqueeze({1}),
          counts.reduce(Reduce::Sum, {0}, false).binary(Binary::Min, static_cast<double>(op.maxDetections))};
}

}  // namespace

void NonMaxSuppression::fields(Fields& field) {
  field("limit", limit);
  field("sigma", sigma);
}

Types NonMaxSuppression::infer(Operands operands) const {
  checkThresholds(operands);
  checkRank("scores", operands[1], 1);
  checkShape("boxes", operands[0], {operands[1].dim(0), 4});
  if (limit.upperBound() < 0 || !(sigma >= 0)) invalid("its limit or its sigma is negative");
  return {{DType::Int32, {limit}}, {DType::Float32, {limit}}, {DType::Int32, {}}};
}

Values NonMaxSuppression::decompose(Builder& b, const Values& inputs) const {
  // One more box, which is never taken, keeps the tensors from being empty.
  const Expr boxes = Expr(b, inputs[0]).pad({0, 0}, {1, 0});
  const Expr low = firstPair(boxes).binary(Binary::Min, secondPair(boxes));
  const Expr high = firstPair(boxes).binary(Binary::Max, secondPair(boxes));
  const Expr areas = areaOf(high - low);
  const Expr places = iota(b, boxes->dim(0));
  const Expr slots = iota(b, limit);
  const Expr bar = Expr(b, inputs[3]).binary(Binary::Max, lowestScore);

  enum Variable : uint8_t { Indices, Scores, Count, Remaining };
  const auto bestOf = [](Builder& inner, const Values& now) {
    return Expr(inner, now[Remaining]).reduce(Reduce::Max, {0}, false);
  };
  const auto hasMore = [&](Builder& inner, const Values& now) -> Value* {
    const Expr hasRoom = Expr(inner, now[Count]).binary(Binary::Less, sizeScalar(inner, limit, DType::Int32));
    return hasRoom.binary(Binary::And, bestOf(inner, now).binary(Binary::Greater, bar));
  };
  const auto takeBest = [&](Builder& inner, const Values& now) -> Values {
    const Expr remaining(inner, now[Remaining]);
    const Expr count(inner, now[Count]);
    const Expr best = remaining.apply(ArgReduce{ArgReduce::Max, 0, DType::Int32});
    const Expr sides =
        rowAt(inner, high, best).binary(Binary::Min, high) - rowAt(inner, low, best).binary(Binary::Max, low);
    const Expr shared = areaOf(sides.clip(Clamp::relu()));
    const Expr overlap = shared / (rowAt(inner, areas, best) + areas - shared).binary(Binary::Max, 1e-30);
    Expr isGone =
        overlap.binary(Binary::GreaterEqual, inputs[2]).binary(Binary::Or, best.binary(Binary::Equal, places));
    if (sigma > 0) isGone = isGone.binary(Binary::Or, remaining.binary(Binary::Equal, lowestScore));
    const Expr decayed = sigma > 0 ? remaining * (overlap * overlap * (-0.5 / sigma)).unary(Unary::Exp) : remaining;
    const Expr isNext = count.binary(Binary::Equal, slots);
    return {isNext.select(best, now[Indices]), isNext.select(bestOf(inner, now), now[Scores]), count + 1,
            isGone.select(inner.scalar(lowestScore), decayed)};
  };
  const Expr scores = Expr(b, inputs[1]).pad({0}, {1}, Pad::Mode::Constant, b.scalar(lowestScore));
  Values results =
      b.loop({filled(b, {limit}, 0, DType::Int32), filled(b, {limit}, 0), b.scalar(0, DType::Int32), scores}, hasMore,
             takeBest);
  results.pop_back();
  return results;
}

Value* nextFloat(Builder& b, Value* threshold, bool upwards) {
  // From just over a half to one unit in the last place, which rounds to a whole one.
  const Expr step = Expr(b, threshold) * 6e-8 + 1e-30;
  return Expr(b, threshold).binary(upwards ? Binary::Add : Binary::Sub, step);
}

Values selectBoxes(Builder& b, const NonMaxSuppression& op, const Values& inputs) {
  op.infer(typesOf(inputs));
  const Expr overlap(b, nextFloat(b, inputs[2], true));
  const Dim& total = inputs[1]->dim(0);
  if (op.sigma > 0 || total == 0) return op.decompose(b, {inputs[0], inputs[1], overlap, inputs[3]});

  // A stable sort, and ranks in place of the scores, leave no tie for the runtime to break.
  const Expr passing =
      Expr(b, inputs[1]).binary(Binary::Greater, inputs[3]).cast(DType::Int32).reduce(Reduce::Sum, {0}, false);
  const Dim count = total.upperBound() <= mostSortedBoxes ? total : clamp(b.readSizes(passing)[0], 1, total);
  const Values sorted = b.addAll(TopK{0, count}, {inputs[1]});
  const Expr ranks = (passing - iota(b, count)).cast(DType::Float32);
  const Expr boxes = overlappingThemselves(Expr(b, inputs[0]).apply(Gather(), {sorted[1]}), overlap);
  const Values kept = b.addAll(op, {boxes, ranks, overlap.binary(Binary::Min, 1.0), b.scalar(0.5)});

  const Expr isUsed = leading(op.limit, {b, kept[2]});
  const auto ofKept = [&](Value* table) {
    const Expr entries = Expr(b, table).pad({0}, {count.lowerBound() > 0 ? 0 : 1});
    return isUsed.select(entries.apply(Gather(), {kept[0]}), entries.like(0));
  };
  return {ofKept(sorted[1]), ofKept(sorted[0]), kept[2]};
}

void BatchedNms::fields(Fields& field) {
  field("limit", limit);
  field("centred", centred);
}

Type BatchedNms::infer(Operands operands) const {
  checkThresholds(operands);
  checkRank("scores", operands[1], 3);
  checkShape("boxes", operands[0], {operands[1].dim(0), operands[1].dim(2), 4});
  const bool isEmpty = limit.upperBound() <= 0 || elementCount(operands[1].shape()) == 0;
  return {DType::Int64, {isEmpty ? 0 : Dim::symbol(), 3}};
}

Value* BatchedNms::decompose(Builder& b, const Values& inputs) const {
  const Expr boxes(b, inputs[0]);
  const Expr scores(b, inputs[1]);
  const Dim& classes = scores->dim(1);
  const Dim rows = scores->dim(0) * classes;
  const Dim most = clamp(limit, 0, scores->dim(2));
  const Dim slots = max(most, 1);
  const Expr corners = centred ? cornersAround(firstPair(boxes), secondPair(boxes)) : boxes;
  const Values kept =
      selectInRows(b, slots, {corners, scores.apply(Reshape{{rows, scores->dim(2)}}), inputs[2], inputs[3]}, classes);

  // A table of every slot as (image, class, box), from which those in use are taken.
  const auto column = [&](const Expr& values) {
    return values.broadcast({rows, slots}).apply(Reshape{{rows * slots, 1}});
  };
  const Expr row = iota(b, rows).unsqueeze({1});
  const Expr classCount = sizeScalar(b, classes, DType::Int32);
  const Expr image = row / classCount;
  const Expr table = concat(b, {column(image), column(row - image * classCount), column({b, kept[0]})}, 1);
  Expr counts = Expr(b, kept[2]).unsqueeze({1});
  if (most != slots) counts = counts.binary(Binary::Min, sizeScalar(b, most, DType::Int32));
  const Expr used = leading(slots, counts).apply(Reshape{{rows * slots}}).apply(NonZero());
  return table.apply(GatherNd(), {used}).cast(DType::Int64);
}

void DetectionPostProcess::fields(Fields& field) {
  field("classes", classes);
  field("maxDetections", maxDetections);
  field("classesPerDetection", classesPerDetection);
  field("detectionsPerClass", detectionsPerClass);
  field("perClass", perClass);
  field("scoreThreshold", scoreThreshold);
  field("overlapThreshold", overlapThreshold);
  field("scales", scales);
}

Types DetectionPostProcess::infer(Operands operands) const {
  checkFloats(operands, 3, 3);
  const Dim& boxes = operands[2].dim(0);
  checkShape("anchors", operands[2], {boxes, 4});
  checkShape("encodings", operands[0], {1, boxes, max(operands[0].dim(-1), 4)});
  if (scales.size() != 4 ||
      std::min({classes, maxDetections, classesPerDetection, perClass ? detectionsPerClass : 1}) < 1)
    invalid("it needs four scales, and positive numbers of classes and detections");
  checkShape("scores", operands[1], {1, boxes, clamp(operands[1].dim(-1), classes, Dim(classes) + 1)});
  const int64_t count = product({maxDetections, classesPerDetection});
  const Type list(DType::Float32, {1, count});
  return {list.withShape({1, count, 4}), list, list, list.withShape({1})};
}

Values DetectionPostProcess::decompose(Builder& b, const Values& inputs) const {
  const Expr anchors(b, inputs[2]);
  const Expr divisors(b, b.constant(Tensor::ofReals(DType::Float32, {4}, scales)));
  const Expr codes = Expr(b, inputs[0]).squeeze({0}).narrow(1, 0, 4) / divisors;
  const Expr boxes = cornersAround(firstPair(codes) * secondPair(anchors) + firstPair(anchors),
                                   secondPair(codes).unary(Unary::Exp) * secondPair(anchors));
  const Expr scores = Expr(b, inputs[1]).squeeze({0}).narrow(1, inputs[1]->dim(2) - classes, classes);
  // Here a score that equals the threshold passes.
  const float below = std::min(std::nextafter(static_cast<float>(scoreThreshold), -INFINITY),
                               static_cast<float>(scoreThreshold - 1e-30));
  const Values operands{boxes, scores, b.scalar(overlapThreshold), b.scalar(below)};
  const Detections found = perClass ? detectPerClass(b, *this, operands) : detectOnce(b, *this, operands);

  const Dim rows = found.scores->dim(0);
  const Dim labels = found.scores->dim(1);
  const int64_t count = maxDetections * classesPerDetection;
  const Expr isUsed = leading(rows, found.count).unsqueeze({1, 2});
  const auto listed = [&](const Expr& entries) {
    const Dim& width = entries->dim(2);
    const Expr all = isUsed.select(entries, b.scalar(0)).broadcast({rows, labels, width});
    const Expr flat = all.pad({0, 0, 0}, {0, perClass ? 0 : classesPerDetection - labels, 0}).reshape({1, -1, width});
    return flat.pad({0, 0, 0}, {0, count - flat->dim(1), 0});
  };
  return {listed(boxes.apply(Gather(), {found.boxes}).unsqueeze({1})),
          listed(found.classes.cast(DType::Float32).unsqueeze({2})).squeeze({2}),
          listed(found.scores.unsqueeze({2})).squeeze({2}), found.count.cast(DType::Float32).unsqueeze({0})};
}

std::vector<Op> detectionOps() { return {NonMaxSuppression(), BatchedNms(), DetectionPostProcess()}; }

}  // namespace ferry
