// Resizing images, which are [batch, height, width, channels]. The filters that no target has are matrix products.
#include <numbers>
#include <utility>

#include "base/error.h"
#include "base/words.h"
#include "formats/tensorflow/ops/table.h"
#include "ops/linear.h"
#include "ops/resampling.h"

namespace ferry::tensorflow {
namespace {

Expr resize(const Reading& n) {
  using Coordinates = Resize::Coordinates;
  const Shape size = imageSize(n, 1);
  Resize op{.shape = {n[0]->dim(0), size[0], size[1], n[0]->dim(3)}, .method = n.variant<Resize::Method>()};
  const bool isNearest = op.method == Resize::Method::Nearest;
  op.coordinates = Coordinates::Asymmetric;
  if (n.flag("align_corners")) op.coordinates = Coordinates::AlignCorners;
  if (n.flag("half_pixel_centers"))
    op.coordinates = isNearest ? Coordinates::TfHalfPixelForNearest : Coordinates::HalfPixel;
  if (!isNearest) return n[0].cast(DType::Float32).apply(op);
  op.rounding = op.coordinates == Coordinates::AlignCorners ? Resize::Rounding::HalfUp : Resize::Rounding::Floor;
  op.multiplies = true;
  return n[0].apply(op);
}

// One axis of a resize, as floats that broadcast to [new size, old size].
struct Axis {
  int64_t index;  // 0 for the height
  Expr oldSize;
  Expr newSize;
  Expr source;
  Expr result;

  // Old pixels for each new one.
  Expr ratio(bool alignsCorners) const {
    const Expr plain = oldSize / newSize;
    return alignsCorners ? newSize.binary(Binary::Greater, 1.0).select((oldSize - 1) / (newSize - 1), plain) : plain;
  }
};

// Each new pixel is the weighted mean of the old ones.
Expr filtered(const Reading& n, Expr (*weightsOf)(const Reading&, const Axis&)) {
  const Shape size = imageSize(n, 1);
  const auto real = [&](const Dim& count) { return sizeScalar(n.b, count, DType::Float32); };
  const auto positions = [&](const Dim& count) { return iota(n.b, count).cast(DType::Float32); };
  Expr x = n[0].cast(DType::Float32);
  for (const int64_t i : {0, 1}) {
    Shape shape = x->shape();
    const Dim old = std::exchange(shape[i + 1], size[i]);
    const Expr weights = weightsOf(n, {i, real(old), real(size[i]), positions(old), positions(size[i]).unsqueeze({1})});
    const Expr total = weights.reduce(Reduce::Sum, {1});
    const Expr lines = x.reshape({elementCount(part(shape, 0, i + 1)), old, elementCount(part(shape, i + 2, 4))});
    x = (weights / total.binary(Binary::Equal, 0.0).select(total.like(1), total))
            .apply(MatMul(), {lines})
            .reshape(shape);
  }
  return x;
}

Expr within(const Expr& distance, double radius, const Expr& near) {
  return distance.binary(Binary::Less, radius).select(near, near.like(0));
}

// Mitchell and Netravali's family.
Expr cubic(const Expr& x, double b, double c) {
  const Expr near = (x * (12 - 9 * b - 6 * c) + (-18 + 12 * b + 6 * c)) * x * x + (6 - 2 * b);
  const Expr far = ((x * (-b - 6 * c) + (6 * b + 30 * c)) * x + (-12 * b - 48 * c)) * x + (8 * b + 24 * c);
  return x.binary(Binary::Less, 1.0).select(near, within(x, 2, far)) / 6;
}

Expr lanczos(const Expr& x, double radius) {
  const Expr angle = x.binary(Binary::Max, 1e-4) * std::numbers::pi;
  return within(x, radius, angle.unary(Unary::Sin) * (angle / radius).unary(Unary::Sin) * radius / (angle * angle));
}

Expr kernelAt(const std::string& name, const Expr& x) {
  if (name == "triangle") return within(x, 1, 1 - x);
  if (name == "keyscubic") return cubic(x, 0, 0.5);
  if (name == "mitchellcubic") return cubic(x, 1.0 / 3, 1.0 / 3);
  if (name == "gaussian") return within(x, 1.5, (x * x * -2).unary(Unary::Exp));
  if (name == "box") return ((0.5 - x).unary(Unary::Sign) + 1) / 2;
  if (!hasWord("lanczos1 lanczos3 lanczos5", name)) invalid("its kernel is \"", name, "\"");
  return lanczos(x, name.back() - '0');
}

// (image, size, scale, translation)
Expr scaledWeights(const Reading& n, const Axis& axis) {
  const Expr ratio = 1 / n[2].narrow(0, axis.index, 1);
  const Expr centre = (axis.result + 0.5) * ratio - ratio * n[3].narrow(0, axis.index, 1);
  const Expr width = n.flag("antialias", true) ? ratio.binary(Binary::Max, 1.0) : ratio.like(1);
  const Expr distance = ((axis.source + 0.5 - centre) / width).unary(Unary::Abs);
  const Expr isInside = centre.binary(Binary::Max, 0.0).binary(Binary::Min, axis.oldSize).binary(Binary::Equal, centre);
  return kernelAt(n.string("kernel_type", "lanczos3"), distance) * isInside.cast(DType::Float32);
}

// The last pixel also stands for whatever lies beyond it.
Expr areaWeights(const Reading& n, const Axis& axis) {
  const Expr ratio = axis.ratio(n.flag("align_corners"));
  const Expr stop = (axis.result + 1) * ratio;
  const Expr end =
      (axis.source + 1).binary(Binary::Less, axis.oldSize).select(stop.binary(Binary::Min, axis.source + 1), stop);
  return (end - (axis.result * ratio).binary(Binary::Max, axis.source)).clip(Clamp::relu());
}

// TensorFlow looks the weights up in a table of 1024 steps, which shows in the third digit.
Expr bicubicWeights(const Reading& n, const Axis& axis) {
  const bool isCentred = n.flag("half_pixel_centers");
  const Expr ratio = axis.ratio(n.flag("align_corners"));
  const Expr position = isCentred ? (axis.result + 0.5) * ratio - 0.5 : axis.result * ratio;
  const Expr whole = position.unary(Unary::Floor);
  const Expr share = ((position - whole) * 1024).unary(Unary::Round) / 1024;
  if (isCentred) return cubic((axis.source - whole - share).unary(Unary::Abs), 0, 0.5);
  Expr weights = share.like(0);
  for (const int tap : {-1, 0, 1, 2}) {
    const Expr pixel = (whole + tap).binary(Binary::Max, 0.0).binary(Binary::Min, axis.oldSize - 1);
    const Expr weight = cubic((share - tap).unary(Unary::Abs), 0, 0.75);
    weights = weights + pixel.binary(Binary::Equal, axis.source).cast(DType::Float32) * weight;
  }
  return weights;
}

constexpr OpRow rows[] = {
    {"ResizeNearestNeighbor", resize, static_cast<int>(Resize::Method::Nearest)},
    {"ResizeBilinear", resize, static_cast<int>(Resize::Method::Linear)},
    {"ResizeBicubic", [](const Reading& n) { return filtered(n, bicubicWeights); }},
    {"ResizeArea", [](const Reading& n) { return filtered(n, areaWeights); }},
    {"ScaleAndTranslate", [](const Reading& n) { return filtered(n, scaledWeights); }},
};

}  // namespace

OpRows resizingRows() { return rows; }

}  // namespace ferry::tensorflow
