// Layers that prepare images.
#include "base/error.h"
#include "formats/keras/layers/table.h"
#include "ops/linear.h"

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

// Stretches each channel of each image over the whole range. One that is flat stays.
Expr autoContrast(const Reading& n) {
  n.attributes.excuse("data_format bounding_box_format");
  const std::vector<double> range = n.reals("value_range");
  const Expr x = n.floats();
  if (range.size() != 2 || x->rank() != 4) invalid("it needs a batch of images and their range");
  const Expr lowest = x.reduce(Reduce::Min, {1, 2});
  const Expr spread = x.reduce(Reduce::Max, {1, 2}) - lowest;
  return spread.binary(Binary::Greater, 0.0).select((x - lowest) / spread * (range[1] - range[0]) + range[0], x);
}

Expr grayscale(const Reading& n) {
  const Expr x = n.x();
  if (!isFloat(x->dtype()) || n.layout() != Layout::ChannelsLast)
    unsupported("we convert it only for floats with their channels last");
  if (x->dim(-1) == 1) return x;
  const std::vector<double> luma{0.2989, 0.5870, 0.1140};
  return x.apply(Dense(), {n.b.constant(Tensor::ofReals(x->dtype(), {1, 3}, luma))});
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
     "RandomZoom AugMix CutMix MixUp RandAugment Solarization",
     augmentation},
    {"AutoContrast", autoContrast},
    {"tf.image.rgb_to_grayscale ops.RGBToGrayscale", grayscale},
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
