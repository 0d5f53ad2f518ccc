#include <algorithm>
#include <bit>
#include <cstdlib>

#include "api/samples/png.h"
#include "base/error.h"
#include "base/plan.h"
#include "base/zip/zlib_stream.h"

namespace ferry {
namespace {

uint32_t bigEndianAt(std::string_view bytes, size_t offset) {
  uint32_t number = 0;
  for (const char byte : bytes.substr(offset, 4)) number = (number << 8) | static_cast<uint8_t>(byte);
  return number;
}

// Whichever neighbour is nearest to left + above - corner.
int paeth(int left, int above, int corner) {
  const int fromLeft = std::abs(above - corner);
  const int fromAbove = std::abs(left - corner);
  const int fromCorner = std::abs(left + above - (2 * corner));
  const int other = fromAbove <= fromCorner ? above : corner;
  return fromLeft <= std::min(fromAbove, fromCorner) ? left : other;
}

// Each byte is stored as its difference from a prediction. Both rows have a pixel of zeros before their start.
void unfilter(uint8_t filter, uint8_t* row, const uint8_t* above, ptrdiff_t size, ptrdiff_t pixel) {
  const auto add = [&](auto predict) {
    for (ptrdiff_t i = 0; i < size; ++i) row[i] += predict(row[i - pixel], above[i], above[i - pixel]);
  };
  switch (filter) {
    case 0: return;
    case 1: return add([](int left, int, int) { return left; });
    case 2: return add([](int, int up, int) { return up; });
    case 3: return add([](int left, int up, int) { return (left + up) / 2; });
    case 4: return add(paeth);
    default: invalid("it is a damaged PNG image");
  }
}

}  // namespace

// A chunk is its size, its kind, its content and a checksum.
std::vector<SourcePtr> pngChunks(const SourcePtr& file, std::string_view kind) {
  constexpr std::string_view signature = "\x89PNG\r\n\x1A\n";
  std::vector<SourcePtr> chunks;
  if (file->size() < signature.size() || readString(*file, 0, signature.size()) != signature) return chunks;
  for (uint64_t offset = signature.size(); offset + 8 <= file->size();) {
    const std::string head = readString(*file, offset, 8);
    if (head.ends_with("IEND")) break;
    const uint64_t size = bigEndianAt(head, 0);
    if (head.ends_with(kind)) chunks.push_back(rangeOf(file, offset + 8, size));
    offset += 12 + size;
  }
  return chunks;
}

std::optional<Tensor> readTrueColourPng(const SourcePtr& file) {
  constexpr char rgb = 2;
  constexpr char rgba = 6;
  const std::vector<SourcePtr> headers = pngChunks(file, "IHDR");
  // Apple's variant, CgBI, stores other data.
  if (headers.size() != 1 || !pngChunks(file, "CgBI").empty() || !pngChunks(file, "tRNS").empty()) return std::nullopt;
  const std::string header = readString(*headers[0], 0, 13);
  const char bits = header[8];
  const char colours = header[9];
  const bool isInterlaced = header[12] != 0;
  if (isInterlaced || (colours != rgb && colours != rgba) || (bits != 8 && bits != 16)) return std::nullopt;

  Tensor image(bits == 8 ? DType::UInt8 : DType::UInt16,
               {bigEndianAt(header, 4), bigEndianAt(header, 0), colours == rgb ? 3 : 4});
  const auto pixel = static_cast<ptrdiff_t>(image.shape()[2] * bits / 8);
  const auto size = static_cast<ptrdiff_t>(image.shape()[1] * pixel);
  Plan stream;
  for (const SourcePtr& chunk : pngChunks(file, "IDAT")) stream.append(chunk);
  zip::ZlibReader reader(stream);
  std::vector<uint8_t> row(pixel + size);
  std::vector<uint8_t> above(pixel + size);
  for (auto out = image.bytes().begin(); out != image.bytes().end(); out += size) {
    // The byte that names the row's filter lands at the end of the pixel of zeros.
    if (!reader.read(std::as_writable_bytes(std::span(row).last(1 + size)))) invalid("it is a damaged PNG image");
    const uint8_t filter = row[pixel - 1];
    row[pixel - 1] = 0;
    unfilter(filter, &row[pixel], &above[pixel], size, pixel);
    std::ranges::copy(std::as_bytes(std::span(row).last(size)), out);
    row.swap(above);
  }
  if (bits == 16)
    for (uint16_t& value : image.as<uint16_t>()) value = std::byteswap(value);
  return image;
}

}  // namespace ferry
