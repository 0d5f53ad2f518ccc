// Layers that prepare images and categories.
#include "base/error.h"
#include "formats/keras/layers/table.h"
#include "ops/indexing.h"

namespace ferry::keras {
namespace {

Expr rescaling(const Reading& n) {
  const Expr scaled = n.floats() * n.tensor("scale", n.dtype());
  return n.find("offset") ? scaled + n.tensor("offset", n.dtype()) : scaled;
}

// Runs a step on images with their channels last.
Expr onImages(const Reading& n, Expr (*step)(const Reading&, const Expr&, const Shape&)) {
  n.attributes.excuse("bounding_box_format");
  const Expr x = n.floats();
  if (x->rank() != 4) unsupported("its input is not a batch of images");
  const Shape size = n.find("size") ? n.dims(n.argument("size")) : Shape{n.extent("height"), n.extent("width")};
  if (size.size() != 2 || size[0].upperBound() < 1 || size[1].upperBound() < 1) invalid("its size is ", size);
  const Expr images = x.transpose(layoutChange(n.layout(), Layout::ChannelsLast, 4));
  return step(n, images, size).transpose(layoutChange(Layout::ChannelsLast, n.layout(), 4));
}

Expr middle(const Expr& images, const Dim& height, const Dim& width) {
  return images.narrow(1, floorDiv(images->dim(1) - height, 2), height)
      .narrow(2, floorDiv(images->dim(2) - width, 2), width);
}

Expr withAspectOf(const Expr& images, const Shape& size) {
  const Dim height = images->dim(1);
  const Dim width = images->dim(2);
  return middle(images, min(height, max(floorDiv(width * size[0], size[1]), 1)),
                min(width, max(floorDiv(height * size[1], size[0]), 1)));
}

Expr paddedToAspectOf(const Reading& n, const Expr& images, const Shape& size) {
  const Dim rows = floorDiv(max(floorDiv(images->dim(2) * size[0], size[1]) - images->dim(1), 0), 2);
  const Dim columns = floorDiv(max(floorDiv(images->dim(1) * size[1], size[0]) - images->dim(2), 0), 2);
  return images.pad({0, rows, columns, 0}, {0, rows, columns, 0}, Pad::Mode::Constant,
                    images.like(n.real("fill_value", 0)));
}

Expr resize(const Reading& n, const Expr& images, const Shape& size) {
  n.attributes.excuse("fill_mode fill_value");
  const bool crops = n.flag("crop_to_aspect_ratio");
  const bool pads = n.flag("pad_to_aspect_ratio");
  const Expr framed = crops ? withAspectOf(images, size) : pads ? paddedToAspectOf(n, images, size) : images;
  return resized(n, framed, size, n.string("interpolation", "bilinear"), n.flag("antialias"));
}

// An image that is too small is enlarged instead, so one whose size is unknown takes either branch.
Expr centerCrop(const Reading& n, const Expr& images, const Shape& size) {
  const Dim isSmall = max(less(images->dim(1), size[0]), less(images->dim(2), size[1]));
  const auto crop = [&](Builder& b) { return Values{middle({b, images}, size[0], size[1])}; };
  const auto enlarge = [&](Builder& b) {
    return Values{resized(n, withAspectOf({b, images}, size), size, "bilinear")};
  };
  return {n.b, n.b.conditional(n.b.sizes({isSmall}, DType::Bool, Ints()), enlarge, crop)[0]};
}

Expr randomCrop(const Reading& n, const Expr& images, const Shape& size) {
  if (!n.version.isAtLeast(3)) refuseTraining(n);
  if (n.version.isAtLeast(3, 6)) return images;
  if (!n.version.isAtLeast(2, 7) && provablyDifferent(images->dim(1) * size[1], images->dim(2) * size[0]))
    unsupported("before Keras 2.7 it resizes and crops in a way that we lack");
  return resized(n, withAspectOf(images, size), size, "bilinear");
}

Expr resizing(const Reading& n) { return onImages(n, resize); }

// Keras 3 saves its default, training=True, with the call, and overrules that when it predicts.
Expr augmentation(const Reading& n) {
  if (!n.version.isAtLeast(3)) refuseTraining(n);
  n.attributes.excuseAll();
  return n.floats();
}

Expr encoded(const Reading& n, Expr indices, const Dim& depth) {
  enum Mode : uint8_t { Integers, OneOfMany, Several, Counts };
  n.refuseFlags({"sparse"});
  const Mode mode = n.choice<Mode>("output_mode", {"int", "one_hot", "multi_hot", "count"});
  if (mode == Integers) return indices.cast(DType::Int64);
  if (indices->rank() == 0) indices = indices.unsqueeze({0});
  if (mode == OneOfMany && indices->rank() > 1 && indices->dim(-1) == 1) indices = indices.squeeze({-1});
  if (indices->dtype() != DType::Int64) indices = indices.cast(DType::Int32);
  const Expr flags = indices.apply(OneHot{indices->rank(), depth}, {n.b.scalar(1), n.b.scalar(0)});
  if (mode == OneOfMany) return flags;
  return flags.reduce(mode == Counts ? Reduce::Sum : Reduce::Max, {indices->rank() > 1 ? 1 : 0}, false);
}

Expr categoryEncoding(const Reading& n) { return encoded(n, n.x(), n.extent("num_tokens")); }

Expr discretization(const Reading& n) {
  n.attributes.excuse("num_bins epsilon");
  if (!n.find("bin_boundaries")) unsupported("its boundaries were learnt; build it with them as bin_boundaries");
  NodeAttributes given;
  const std::vector<double> boundaries = n.reals("bin_boundaries");
  given.add("boundaries").reals = boundaries;
  return encoded(n, n.tensorflow("Bucketize", n.floats(), {}, given), std::ssize(boundaries) + 1);
}

constexpr Row rows[] = {
    {.names = "Rescaling", .read = rescaling, .masks = MaskRule::KeepsInKeras3},
    {"Resizing ops.Resize", resizing},
    {.names = "tf.image.resize", .read = resizing, .parameters = "size interpolation|method"},
    {"CenterCrop", [](const Reading& n) { return onImages(n, centerCrop); }},
    {"RandomCrop", [](const Reading& n) { return onImages(n, randomCrop); }},
    {"RandomBrightness RandomColorDegeneration RandomColorJitter RandomContrast RandomElasticTransform RandomErasing "
     "RandomFlip RandomGaussianBlur RandomGrayscale RandomHeight RandomHue RandomInvert RandomPerspective "
     "RandomPosterization RandomRotation RandomSaturation RandomSharpness RandomShear RandomTranslation RandomWidth "
     "RandomZoom AugMix CutMix MixUp RandAugment",
     augmentation},
    {"CategoryEncoding", categoryEncoding},
    {"Discretization", discretization},
};

}  // namespace

Expr resized(const Reading& n, const Expr& x, const Shape& size, const std::string& method, bool antialias) {
  Builder& b = x.builder();
  if (x->rank() != 4) invalid("its input is not a batch of images");
  Value* sizes = b.sizes(size, DType::Int32);
  const NodeAttributes centred = integerAttributes({{"half_pixel_centers", 1}});
  if (method == "nearest") return n.tensorflow("ResizeNearestNeighbor", x, {sizes}, centred);
  if (method == "area") return n.tensorflow("ResizeArea", x, {sizes});
  if (method == "bilinear" && !antialias) return n.tensorflow("ResizeBilinear", x, {sizes}, centred);
  if (method == "bicubic" && !antialias) return n.tensorflow("ResizeBicubic", x, {sizes}, centred);

  const std::string kernel = method == "bilinear" ? "triangle" : method == "bicubic" ? "keyscubic" : method;
  const Expr before(b, b.sizes(part(x->shape(), 1, 3), DType::Int32));
  const Expr scales = Expr(b, sizes).cast(DType::Float32) / before.cast(DType::Float32);
  const NodeAttributes given = withText(integerAttributes({{"antialias", antialias}}), "kernel_type", kernel);
  return n.tensorflow("ScaleAndTranslate", x, {sizes, scales, filled(b, {2}, 0)}, given);
}

Rows preprocessingRows() { return rows; }

}  // namespace ferry::keras
