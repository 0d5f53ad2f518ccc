// The layers of the SSD branch. A box is (left, top, right, bottom), as shares of the image.
#include <algorithm>
#include <cmath>

#include "formats/caffe/reading.h"
#include "ops/detection.h"
#include "ops/indexing.h"

namespace ferry::caffe {
namespace {

constexpr int64_t mostSuppressions = 2000;
constexpr int64_t rowSize = 7;  // image, class, score and box

Expr table(Builder& b, const Ints& shape, const std::vector<double>& values) {
  return {b, b.constant(Tensor::ofReals(DType::Float32, shape, values))};
}

std::vector<double> aspectRatios(const Reading& n) {
  std::vector<double> ratios{1};
  for (const double ratio : n.reals("aspect_ratio")) {
    if (std::ranges::any_of(ratios, [&](double known) { return std::abs(known - ratio) < 1e-6; })) continue;
    ratios.push_back(ratio);
    if (n.flag("flip", true)) ratios.push_back(1 / ratio);
  }
  return ratios;
}

// Each prior's corners, in pixels from its centre. Caffe cuts the sizes to whole numbers.
Expr priorCorners(const Reading& n) {
  const std::vector<double> smallest = n.reals("min_size");
  const std::vector<double> largest = n.reals("max_size");
  if (smallest.empty() || (!largest.empty() && largest.size() != smallest.size()))
    invalid("it has ", smallest.size(), " minimum and ", largest.size(), " maximum sizes");
  std::vector<double> corners;
  const auto add = [&](double width, double height) {
    corners.insert(corners.end(), {-width / 2, -height / 2, width / 2, height / 2});
  };
  for (size_t i = 0; i < smallest.size(); ++i) {
    const double size = std::trunc(smallest[i]);
    for (const double ratio : aspectRatios(n)) {
      add(size * std::sqrt(ratio), size / std::sqrt(ratio));
      if (ratio != 1 || largest.empty()) continue;
      const double between = std::sqrt(size * std::trunc(largest[i]));
      add(between, between);
    }
  }
  return table(n.b, {std::ssize(corners) / 4, 4}, corners);
}

// Gives [1, 2, 4 * priors]: the boxes, then their variances.
Values readPriorBox(const Reading& n) {
  Builder& b = n.b;
  // Each direction adds its own two coordinates, and zeros for the others.
  const auto direction = [&](int64_t axis, std::string_view suffix, const std::vector<double>& own) {
    const Dim& cells = n[0]->dim(axis);
    const int64_t fixed = n.integer(text("img_", suffix), n.integer("img_size", 0));
    const Expr pixels = sizeScalar(b, fixed > 0 ? fixed : n[1]->dim(axis), DType::Float32);
    const double fixedStep = n.real(text("step_", suffix), n.real("step", 0));
    const Expr step = fixedStep > 0 ? pixels.like(fixedStep) : pixels / sizeScalar(b, cells, DType::Float32);
    const Expr centres = (iota(b, cells).cast(DType::Float32) + n.real("offset", 0.5)) * step;
    return (centres.alongAxis(axis - 2, 4) + priorCorners(n)) / pixels * table(b, {4}, own);
  };
  Expr boxes = direction(2, "h", {0, 1, 0, 1}) + direction(3, "w", {1, 0, 1, 0});
  if (n.flag("clip")) boxes = boxes.clip({0, 1});
  const std::vector<double> variances = n.has("variance") ? n.reals("variance") : std::vector{0.1};
  const Expr spread = table(b, {std::ssize(variances)}, variances).broadcast(boxes->shape());
  return {concat(b, {boxes.reshape({1, 1, -1}), spread.reshape({1, 1, -1})}, 1)};
}

// `offsets` is [priors, 4], and so is the result.
Expr decoded(const Reading& n, const Expr& offsets) {
  const Expr priors = n[2].narrow(0, 0, 1).reshape({2, -1, 4});
  const Expr corners = priors.narrow(0, 0, 1).squeeze({0});
  const Expr shifts = n.flag("variance_encoded_in_target") ? offsets : offsets * priors.narrow(0, 1, 1).squeeze({0});
  const std::string code = n.string("code_type", "CORNER");
  if (code == "CORNER") return corners + shifts;
  const Expr sizes = corners.narrow(1, 2, 2) - corners.narrow(1, 0, 2);
  if (code == "CORNER_SIZE") return corners + shifts * concat(n.b, {sizes, sizes}, 1);
  const Expr centres = shifts.narrow(1, 0, 2) * sizes + (corners.narrow(1, 0, 2) + corners.narrow(1, 2, 2)) * 0.5;
  const Expr halves = shifts.narrow(1, 2, 2).unary(Unary::Exp) * (sizes * 0.5);
  return concat(n.b, {centres - halves, centres + halves}, 1);
}

Dim atMost(const Dim& count, int64_t limit) { return limit < 0 ? count : min(count, limit); }

// Rows of the result, and which of them are in use.
struct Detections {
  Values rows;
  Values isUsed;
};

void addClass(const Reading& n, int64_t image, int64_t label, const Expr& boxes, const Expr& scores,
              Detections& found) {
  Builder& b = n.b;
  if (n.real("nms_param.eta", 1) != 1) unsupported("we have no suppression whose threshold adapts (eta)");
  const Values best = b.addAll(TopK{0, atMost(scores->dim(0), n.integer("nms_param.top_k", -1))}, {scores});
  const Expr candidates = boxes.apply(Gather(), {best[1]});
  const Dim slots = atMost(candidates->dim(0), n.integer("keep_top_k", -1));
  const Values kept = selectBoxes(b, {slots},
                                  {candidates, best[0], b.scalar(n.real("nms_param.nms_threshold", 0.3)),
                                   b.scalar(n.real("confidence_threshold", lowestOf(DType::Float32)))});
  const Expr labels = table(b, {1, 2}, {static_cast<double>(image), static_cast<double>(label)}).broadcast({slots, 2});
  found.rows.push_back(concat(b, {labels, Expr(b, kept[1]).unsqueeze({1}), candidates.apply(Gather(), {kept[0]})}, 1));
  found.isUsed.push_back(iota(b, slots).binary(Binary::Less, kept[2]));
}

// Adds the best rows of one image to `all`, in their present order.
void addBest(const Reading& n, const Detections& image, Detections& all) {
  Builder& b = n.b;
  const Expr rows = concat(b, image.rows, 0);
  const Expr isUsed = concat(b, image.isUsed, 0);
  const Dim count = atMost(rows->dim(0), n.integer("keep_top_k", -1));
  const Expr scores = isUsed.select(rows.narrow(1, 2, 1).squeeze({1}), rows.like(lowestOf(DType::Float32)));
  const Expr best(b, b.addAll(TopK{0, count}, {scores})[1]);
  const Expr inOrder = -Expr(b, b.addAll(TopK{0, count}, {-best})[0]);
  all.rows.push_back(rows.apply(Gather(), {inOrder}));
  all.isUsed.push_back(isUsed.apply(Gather(), {inOrder}));
}

// Caffe's result has one row for each detection. Ours has a fixed number, as OpenCV's does: the rest are zeros.
Expr readDetectionOutput(const Reading& n) {
  Builder& b = n.b;
  const int64_t images = n[0]->dim(0).value();
  const int64_t classes = n.integer("num_classes");
  if (classes < 1) invalid("it has no classes");
  if (images * classes > mostSuppressions) unsupported("it has more than ", mostSuppressions, " images times classes");
  const bool sharesBoxes = n.flag("share_location", true);
  const Expr offsets = n[0].reshape({images, -1, sharesBoxes ? 1 : classes, 4});
  const Expr scores = n[1].reshape({images, -1, classes});

  Detections all;
  for (int64_t image = 0; image < images; ++image) {
    Detections found;
    for (int64_t label = 0; label < classes; ++label) {
      if (label == n.integer("background_label_id", 0)) continue;
      const Expr boxes = decoded(n, offsets.narrow(0, image, 1).narrow(2, sharesBoxes ? 0 : label, 1).reshape({-1, 4}));
      addClass(n, image, label, boxes, scores.narrow(0, image, 1).narrow(2, label, 1).reshape({-1}), found);
    }
    addBest(n, found, all);
  }
  const Expr isUsed = concat(b, all.isUsed, 0);
  const Expr rows = isUsed.unsqueeze({1}).select(concat(b, all.rows, 0), b.scalar(0));
  const Expr usedFirst(b, b.addAll(TopK{0, rows->dim(0)}, {isUsed.cast(DType::Float32)})[1]);
  const int64_t limit = n.integer("keep_top_k", -1);
  const Expr packed = rows.apply(Gather(), {usedFirst}).pad({0, 0}, {max(images * limit - rows->dim(0), 0), 0});
  n.translation.warn(text("its result always has ", packed->dim(0), " rows, and those past the detections are zeros"));
  return packed.reshape({1, 1, -1, rowSize});
}

}  // namespace

std::vector<LayerType> detectionLayers() {
  return {{"DetectionOutput", "detection_output_param", readDetectionOutput},
          {"PriorBox", "prior_box_param", readPriorBox}};
}

}  // namespace ferry::caffe
