// Cutting parts out of images, which are [batch, height, width, channels].
#include <tuple>

#include "base/error.h"
#include "formats/tensorflow/ops/table.h"
#include "ops/attributes/window.h"
#include "ops/indexing.h"

namespace ferry::tensorflow {
namespace {

// Where each box samples one axis of the image, as [boxes, count].
struct Samples {
  Expr low;
  Expr high;
  Expr share;  // of `high`
  Expr isInside;
};

Samples samplesAlong(const Reading& n, int64_t axis, const Dim& count) {
  const Expr last = sizeScalar(n.b, n[0]->dim(axis + 1) - 1, DType::Float32);
  const Expr from = n[1].narrow(1, axis, 1);
  const Expr to = n[1].narrow(1, axis + 2, 1);
  const Expr step = (to - from) * last / sizeScalar(n.b, max(count - 1, 1), DType::Float32);
  const Expr position = count.value() == 1 ? (from + to) * 0.5 * last
                                           : from * last + iota(n.b, count).cast(DType::Float32).unsqueeze({0}) * step;
  const Expr inside = position.binary(Binary::Max, 0.0).binary(Binary::Min, last);
  const bool isNearest = n.string("method", "bilinear") == "nearest";
  const Expr low = (isNearest ? inside + 0.5 : inside).unary(Unary::Floor);
  const Expr high = isNearest ? low : (low + 1).binary(Binary::Min, last);
  return {low.cast(DType::Int32), high.cast(DType::Int32), inside - low, inside.binary(Binary::Equal, position)};
}

// (image, boxes as shares of the image, each box's image, size)
Expr cropAndResize(const Reading& n) {
  const Shape size = imageSize(n, 3);
  const Samples rows = samplesAlong(n, 0, size[0]);
  const Samples columns = samplesAlong(n, 1, size[1]);
  const Expr pixels = n[0].cast(DType::Float32).reshape({elementCount(part(n[0]->shape(), 0, 3)), n[0]->dim(3)});
  const Expr firstRow = n[2].unsqueeze({1}) * sizeScalar(n.b, n[0]->dim(1), DType::Int32);
  const auto mixed = [](const Expr& low, const Expr& high, const Expr& share) { return low + (high - low) * share; };
  const auto line = [&](const Expr& row) {
    const Expr start = ((firstRow + row) * sizeScalar(n.b, n[0]->dim(2), DType::Int32)).unsqueeze({2});
    const auto pixel = [&](const Expr& column) { return pixels.apply(Gather(), {start + column.unsqueeze({1})}); };
    return mixed(pixel(columns.low), pixel(columns.high), columns.share.unsqueeze({1, 3}));
  };
  const Expr crops = mixed(line(rows.low), line(rows.high), rows.share.unsqueeze({2, 3}));
  const Expr outside = crops.like(n.real("extrapolation_value", 0));
  return rows.isInside.unsqueeze({2, 3}).select(columns.isInside.unsqueeze({1, 3}).select(crops, outside), outside);
}

// Each window's elements, in the order (row, column, channel).
Expr extractPatches(const Reading& n) {
  const auto spatial = [&](std::string_view name) {
    const Ints all = n.ints(name);
    if (all.size() != 4 || n[0]->rank() != 4) invalid("its ", name, " are ", all, " for an input of ", n[0]->type());
    return Ints{all[1], all[2]};
  };
  const Ints kernel = spatial("ksizes");
  const Window window{spatial("strides"), spatial("rates"), {0, 0}, {0, 0}, n.string("padding") == "SAME"};
  window.check(kernel);
  Expr x = n[0];
  for (const int64_t i : {1, 0}) {
    const Dim count = window.count(i, x->dim(i + 1), kernel[i]);
    Shape before(4);
    Shape after(4);
    std::tie(before[i + 1], after[i + 1]) = window.padding(i, x->dim(i + 1), kernel[i]);
    const Expr positions =
        (iota(n.b, count) * window.strides[i]).unsqueeze({1}) + iota(n.b, kernel[i]) * window.dilations[i];
    Shape merged = x->shape();
    merged[i + 1] = count;
    merged[3] = merged[3] * kernel[i];
    x = x.pad(before, after).apply(Gather{i + 1}, {positions}).transpose(movingAxis(5, i + 2, 3)).reshape(merged);
  }
  return x;
}

constexpr OpRow rows[] = {
    {"CropAndResize", cropAndResize},
    {"ExtractImagePatches", extractPatches},
};

}  // namespace

Shape imageSize(const Reading& n, size_t input) {
  Shape size = n.extents(input);
  if (size.size() != 2 || n[0]->rank() != 4) invalid("an image of ", n[0]->type(), " cannot get the size ", size);
  return size;
}

OpRows imageRows() { return rows; }

}  // namespace ferry::tensorflow
