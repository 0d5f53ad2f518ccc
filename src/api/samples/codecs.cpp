#include "api/samples/codecs.h"

#include <algorithm>
#include <array>
#include <memory>

#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_STATIC
#define STBI_ONLY_JPEG
#define STBI_ONLY_PNG
#define STBI_NO_STDIO
#define STBI_NO_LINEAR
#define STBI_NO_SIMD
#define STBI_FAILURE_USERMSG
#define STBI_MAX_DIMENSIONS 16384
#include <stb_image.h>

#include "api/samples/png.h"
#include "api/samples/resample.h"
#include "base/error.h"

namespace ferry {
namespace {

// Feeds a file to the decoder a little at a time.
class Feed {
 public:
  explicit Feed(const SourcePtr& file) : file_(buffered(file)) {}

  static const stbi_io_callbacks callbacks;

  Feed* rewound() {
    offset_ = 0;
    return this;
  }

 private:
  uint64_t left() const { return file_->size() - std::min(offset_, file_->size()); }

  int read(char* out, int size) {
    const auto count = static_cast<size_t>(std::min<uint64_t>(size, left()));
    if (count > 0) file_->read(offset_, std::as_writable_bytes(std::span(out, count)));
    offset_ += count;
    return static_cast<int>(count);
  }

  SourcePtr file_;
  uint64_t offset_ = 0;
};

const stbi_io_callbacks Feed::callbacks{
    [](void* feed, char* out, int size) { return static_cast<Feed*>(feed)->read(out, size); },
    [](void* feed, int size) { static_cast<Feed*>(feed)->offset_ += size; },
    [](void* feed) { return static_cast<Feed*>(feed)->left() == 0 ? 1 : 0; }};

[[noreturn]] void refuseImage() {
  invalid("it is not a sound PNG or JPEG image of at most ", STBI_MAX_DIMENSIONS, " pixels a side (",
          stbi_failure_reason(), ")");
}

// JFIF's conversion. Planes without chroma are grey.
Tensor coloured(const std::vector<Tensor>& planes, const Ints& shape) {
  Tensor image(DType::Float32, shape);
  float* out = image.as<float>().data();
  for (size_t i = 0; i < planes[0].as<float>().size(); ++i) {
    const float luma = planes[0].as<float>()[i];
    const float blue = planes.size() > 1 ? planes[1].as<float>()[i] - 128 : 0;
    const float red = planes.size() > 1 ? planes[2].as<float>()[i] - 128 : 0;
    const std::array<float, 4> pixel{luma + (1.402F * red), luma - (0.344136F * blue) - (0.714136F * red),
                                     luma + (1.772F * blue), 255};
    for (int64_t channel = 0; channel < shape[2]; ++channel) *out++ = std::clamp<float>(pixel[channel], 0, 255);
  }
  return image;
}

// One pass of stb_image's decoder over a JPEG file, which stops short of turning its planes into pixels.
class JpegPass {
 public:
  explicit JpegPass(Feed& feed) {
    stbi__start_callbacks(&context_, &callbacks_, feed.rewound());
    context_.img_n = 0;
    jpeg_->s = &context_;
    stbi__setup_jpeg(jpeg_.get());
  }
  ~JpegPass() { stbi__cleanup_jpeg(jpeg_.get()); }

  // False for any other kind of file.
  bool readHeader() { return stbi__decode_jpeg_header(jpeg_.get(), STBI__SCAN_header) != 0; }
  bool isProgressive() const { return jpeg_->progressive != 0; }
  int planeCount() const { return context_.img_n; }
  bool holdsRgb() const { return jpeg_->rgb == 3 || (jpeg_->app14_color_transform == 0 && jpeg_->jfif == 0); }

  void decodeAllPlanes() { require(stbi__decode_jpeg_image(jpeg_.get())); }

  // A progressive file refines a plane's coefficients scan by scan, and they take twice the memory of its pixels. So
  // its planes take turns in the memory of the largest one.
  void decodeProgressivePlane(int wanted) {
    require(stbi__decode_jpeg_header(jpeg_.get(), STBI__SCAN_load));
    const auto planes = std::span(jpeg_->img_comp).first(planeCount());
    const auto largest = std::ranges::max(planes, {}, [](const auto& plane) { return plane.h * plane.v; });
    planes[wanted].data = largest.data;
    planes[wanted].coeff = largest.coeff;
    // Scans of the blocks' means may cover all planes. The others' go to one row of blocks, which nothing reads.
    std::vector<short> discarded(size_t{64} * jpeg_->img_mcu_x * jpeg_->img_h_max);
    for (auto& plane : planes) {
      if (&plane == &planes[wanted]) continue;
      plane.coeff = discarded.data();
      plane.coeff_w = 0;
      plane.y = 0;
    }
    for (int marker = nextMarker(); !stbi__EOI(marker); marker = nextMarker()) {
      if (stbi__SOS(marker))
        require(stbi__process_scan_header(jpeg_.get()) && stbi__parse_entropy_coded_data(jpeg_.get()));
      else
        require(stbi__process_marker(jpeg_.get(), marker));
    }
    stbi__jpeg_finish(jpeg_.get());
  }

  Tensor shrunkPlane(int index, const Ints& shape) const {
    const auto& plane = jpeg_->img_comp[index];
    const double height = static_cast<double>(context_.img_y) * plane.v / jpeg_->img_v_max;
    const double width = static_cast<double>(context_.img_x) * plane.h / jpeg_->img_h_max;
    return resampled({plane.data, false, height, width, 1, plane.w2}, shape[0], shape[1]);
  }

 private:
  static void require(int succeeded) {
    if (succeeded == 0) refuseImage();
  }

  // Passes over what is left of a scan: all of it, if its plane was given no rows.
  int nextMarker() {
    while (true) {
      const int marker = stbi__get_marker(jpeg_.get());
      if (marker != STBI__MARKER_none && marker != 0 && !STBI__RESTART(marker)) return marker;
      if (stbi__at_eof(&context_) != 0) invalid("it is a JPEG image that is cut short");
    }
  }

  stbi_io_callbacks callbacks_ = Feed::callbacks;
  stbi__context context_;
  std::unique_ptr<stbi__jpeg> jpeg_ = std::make_unique<stbi__jpeg>();
};

// Shrinks a JPEG's planes of luma and chroma before they become pixels, which would take twice their memory again.
// Nothing for any other kind of file.
std::optional<Tensor> shrunkJpeg(Feed& feed, const Ints& shape) {
  JpegPass header(feed);
  if (!header.readHeader()) return std::nullopt;
  if (header.planeCount() != 1 && (header.planeCount() != 3 || header.holdsRgb())) return std::nullopt;
  std::vector<Tensor> planes;
  std::optional<JpegPass> pass;
  for (int index = 0; index < (shape[2] == 1 ? 1 : header.planeCount()); ++index) {
    if (header.isProgressive())
      pass.emplace(feed).decodeProgressivePlane(index);
    else if (!pass)
      pass.emplace(feed).decodeAllPlanes();
    planes.push_back(pass->shrunkPlane(index, shape));
  }
  return coloured(planes, shape);
}

// Changes the number of channels only once the pixels are few, with stb_image's weights for grey.
std::optional<Tensor> shrunkPng(const SourcePtr& file, const Ints& shape) {
  const std::optional<Tensor> pixels = readTrueColourPng(file);
  if (!pixels) return std::nullopt;
  const Ints& own = pixels->shape();
  const Tensor small = resampled({pixels->bytes().data(), pixels->dtype() == DType::UInt16, static_cast<double>(own[0]),
                                  static_cast<double>(own[1]), own[2], own[1] * own[2]},
                                 shape[0], shape[1]);
  Tensor image(DType::Float32, shape);
  const float* in = small.as<float>().data();
  for (auto out = image.as<float>().begin(); out != image.as<float>().end(); in += own[2]) {
    const float grey = ((77 * in[0]) + (150 * in[1]) + (29 * in[2])) / 256;
    const std::array<float, 4> pixel{shape[2] == 1 ? grey : in[0], in[1], in[2], own[2] == 4 ? in[3] : 255};
    out = std::copy_n(pixel.begin(), shape[2], out);
  }
  return image;
}

}  // namespace

ImageHeader readImageHeader(const SourcePtr& file) {
  Feed feed(file);
  int width = 0;
  int height = 0;
  if (stbi_info_from_callbacks(&Feed::callbacks, &feed, &width, &height, nullptr) == 0) refuseImage();
  return {height, width, stbi_is_16_bit_from_callbacks(&Feed::callbacks, feed.rewound()) != 0};
}

Tensor decodeImage(const SourcePtr& file, const Ints& shape) {
  const ImageHeader header = readImageHeader(file);
  Feed feed(file);
  if (header.height >= 2 * shape[0] && header.width >= 2 * shape[1]) {
    if (const std::optional<Tensor> image = shrunkJpeg(feed, shape)) return *image;
    if (const std::optional<Tensor> image = shrunkPng(file, shape)) return *image;
  }
  int width = 0;
  int height = 0;
  const auto channels = static_cast<int>(shape[2]);
  const auto load = [&](auto decode) -> void* {
    return decode(&Feed::callbacks, feed.rewound(), &width, &height, nullptr, channels);
  };
  const std::unique_ptr<void, void (*)(void*)> pixels(
      header.isDeep ? load(stbi_load_16_from_callbacks) : load(stbi_load_from_callbacks), stbi_image_free);
  if (!pixels) refuseImage();
  const Raster raster{pixels.get(), header.isDeep,   static_cast<double>(height), static_cast<double>(width),
                      channels,     width * shape[2]};
  return resampled(raster, shape[0], shape[1]);
}

}  // namespace ferry
