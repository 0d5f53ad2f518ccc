// Layers that move, repeat, pad or crop elements.
#include "base/error.h"
#include "formats/keras/layers/table.h"
#include "ops/resampling.h"

namespace ferry::keras {
namespace {

Shape sampleShape(const Expr& x) {
  if (x->rank() == 0) invalid("its input has no batch axis");
  return part(x->shape(), 1, x->rank());
}

Expr reshape(const Reading& n) {
  const Expr x = n.x();
  Shape wanted;
  for (const Argument* size : n.argument("target_shape").leaves())
    wanted.push_back(size->kind == Argument::Literal ? size->json->integer() : -1);
  return x.reshape(joined({x->dim(0)}, resolveReshape(sampleShape(x), wanted)));
}

Expr flatten(const Reading& n) {
  Expr x = n.x();
  if (n.layout() == Layout::ChannelsFirst && x->rank() > 2) x = x.transpose(movingAxis(x->rank(), 1, x->rank() - 1));
  return x.reshape({x->dim(0), elementCount(sampleShape(x))});
}

Expr permute(const Reading& n) { return n.x().transpose(joined(Ints{0}, n.ints("dims"))); }

Expr repeatVector(const Reading& n) { return n.x().unsqueeze({1}).apply(Tile{{1, n.extent("n"), 1}}); }

// The variant is -1 to crop.
Expr padOrCrop(const Reading& n) {
  const Expr x = n.x();
  const int sign = n.variant<int>();
  const int64_t count = std::ssize(spatialSizes(n.layout(), x->shape()));
  const Ints amounts = n.perAxis(sign < 0 ? "cropping" : "padding", 2 * count);
  const Ints axes = spatialAxes(n.layout(), x->rank());
  Shape before(x->rank());
  Shape after(x->rank());
  for (size_t i = 0; i < axes.size(); ++i) {
    before[axes[i]] = sign * amounts[2 * i];
    after[axes[i]] = sign * amounts[(2 * i) + 1];
  }
  return x.pad(before, after);
}

Expr upSample(const Reading& n) {
  const Expr x = n.x();
  const Layout layout = n.layout();
  Shape sizes = spatialSizes(layout, x->shape());
  const Ints factors = n.perAxis("size", std::ssize(sizes));
  for (size_t i = 0; i < sizes.size(); ++i) sizes[i] = sizes[i] * factors[i];
  const std::string method = n.string("interpolation", "nearest");
  if (method != "nearest" && n.version.family == Version::Family::TensorFlow) {
    const Expr last = x.transpose(layoutChange(layout, Layout::ChannelsLast, x->rank()));
    return resized(n, last, sizes, method).transpose(layoutChange(Layout::ChannelsLast, layout, x->rank()));
  }
  // Standalone Keras and TF.js have the coordinates of TensorFlow 1.
  return x.apply(Resize{.shape = imageShape(layout, x->dim(0), x->dim(channelAxis(layout, x->rank())), sizes),
                        .method = n.choice<Resize::Method>("interpolation", {"nearest", "bilinear"}),
                        .coordinates = Resize::Coordinates::Asymmetric,
                        .rounding = Resize::Rounding::Floor});
}

constexpr Row rows[] = {
    {"Reshape", reshape},
    {"Flatten", flatten},
    {"Permute", permute},
    {"RepeatVector", repeatVector},
    {"ZeroPadding1D ZeroPadding2D ZeroPadding3D", padOrCrop, 1},
    {"Cropping1D Cropping2D Cropping3D", padOrCrop, -1},
    {"UpSampling1D UpSampling2D UpSampling3D", upSample},
};

}  // namespace

Rows reshapingRows() { return rows; }

}  // namespace ferry::keras
