#include "api/samples/codecs.h"

#include <cstring>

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

#include "base/error.h"

namespace ferry {

Tensor decodeImage(const Source& file, int64_t channels) {
  const auto size = static_cast<int>(memorySize(file.size()));
  const Bytes bytes = readBytes(file, 0, size);
  int width = 0;
  int height = 0;
  const std::unique_ptr<stbi_uc, void (*)(void*)> pixels(
      stbi_load_from_memory(reinterpret_cast<const stbi_uc*>(bytes.data()), size, &width, &height, nullptr,
                            static_cast<int>(channels)),
      stbi_image_free);
  if (!pixels)
    invalid("it is not a sound PNG or JPEG image of at most ", STBI_MAX_DIMENSIONS, " pixels a side (",
            stbi_failure_reason(), ")");
  Tensor image(DType::UInt8, {height, width, channels});
  std::memcpy(image.bytes().data(), pixels.get(), image.bytes().size());
  return image;
}

}  // namespace ferry
