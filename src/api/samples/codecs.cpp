#include "api/samples/codecs.h"

#include <climits>
#include <cstring>

#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_STATIC
#define STBI_ONLY_JPEG
#define STBI_ONLY_PNG
#define STBI_NO_STDIO
#define STBI_NO_LINEAR
#define STBI_NO_SIMD
#define STBI_NO_FAILURE_STRINGS
#define STBI_MAX_DIMENSIONS 16384
#include <stb_image.h>

#include "base/error.h"

namespace ferry {
namespace {

int sizeForStb(uint64_t size) {
  if (size > INT_MAX) fail(ErrorCode::TooLarge, "compressed data must be below 2 GB");
  return static_cast<int>(size);
}

}  // namespace

Tensor decodeImage(const Source& file, int64_t channels) {
  const int size = sizeForStb(file.size());
  const Bytes bytes = readBytes(file, 0, size);
  int width = 0;
  int height = 0;
  const std::unique_ptr<stbi_uc, void (*)(void*)> pixels(
      stbi_load_from_memory(reinterpret_cast<const stbi_uc*>(bytes.data()), size, &width, &height, nullptr,
                            static_cast<int>(channels)),
      stbi_image_free);
  if (!pixels) invalid("it is not a sound PNG or JPEG image of at most ", STBI_MAX_DIMENSIONS, " pixels a side");
  Tensor image(DType::UInt8, {height, width, channels});
  std::memcpy(image.bytes().data(), pixels.get(), image.bytes().size());
  return image;
}

Bytes inflate(const Source& deflated, uint64_t size) {
  constexpr uint64_t bestRatio = 1032;
  if (size / bestRatio > deflated.size()) invalid("its compressed data is damaged");
  // stb reads a little ahead of what it decodes, and expects zlib's checksum to be there.
  std::string input = readString(deflated, 0, deflated.size()) + std::string(4, '\0');
  const int wanted = sizeForStb(size);
  Bytes output(wanted);
  const int count = stbi_zlib_decode_noheader_buffer(reinterpret_cast<char*>(output.data()), wanted, input.data(),
                                                     sizeForStb(input.size()));
  if (count != wanted) invalid("its compressed data is damaged");
  return output;
}

}  // namespace ferry
