#include "api/samples/orientation.h"

#include <algorithm>

#include "api/samples/png.h"

namespace ferry {
namespace {

// 0 beyond the end.
uint64_t numberAt(std::string_view bytes, uint64_t offset, size_t width, bool isBigEndian = true) {
  if (offset + width > bytes.size()) return 0;
  uint64_t number = 0;
  for (size_t i = 0; i < width; ++i)
    number = (number << 8) | static_cast<uint8_t>(bytes[offset + (isBigEndian ? i : width - 1 - i)]);
  return number;
}

// As much of the range as the file has.
std::string partOf(const Source& file, uint64_t offset, uint64_t size) {
  return offset < file.size() ? readString(file, offset, std::min(size, file.size() - offset)) : "";
}

// A segment is a marker, its size, and its content. The pixels follow the start of the scan.
std::string exifOfJpeg(const Source& file) {
  constexpr uint64_t application1 = 0xFFE1;
  constexpr uint64_t startOfScan = 0xFFDA;
  constexpr std::string_view label{"Exif\0\0", 6};
  for (uint64_t offset = 2;;) {
    const std::string head = partOf(file, offset, 4 + label.size());
    const uint64_t marker = numberAt(head, 0, 2);
    const uint64_t size = numberAt(head, 2, 2);
    if (marker >> 8 != 0xFF || marker == startOfScan) return "";
    if (marker == application1 && head.ends_with(label)) return partOf(file, offset + head.size(), size);
    offset += 2 + size;
  }
}

std::string exifOfPng(const SourcePtr& file) {
  const std::vector<SourcePtr> chunks = pngChunks(file, "eXIf");
  return chunks.empty() ? "" : readString(*chunks[0], 0, chunks[0]->size());
}

// EXIF data is a TIFF header and directories of 12-byte entries. 1 is upright.
uint64_t orientationCode(std::string_view exif) {
  constexpr uint64_t orientationTag = 0x0112;
  const auto number = [&](uint64_t offset, size_t width) {
    return numberAt(exif, offset, width, exif.starts_with("MM"));
  };
  const uint64_t directory = number(4, 4);
  for (uint64_t index = 0; index < number(directory, 2); ++index)
    if (const uint64_t entry = directory + 2 + (12 * index); number(entry, 2) == orientationTag)
      return number(entry + 8, 2);
  return 1;
}

}  // namespace

Orientation orientationOf(const SourcePtr& file) {
  const bool isJpeg = partOf(*file, 0, 2) == "\xFF\xD8";
  const auto code = static_cast<int64_t>(orientationCode(isJpeg ? exifOfJpeg(*file) : exifOfPng(file)));
  return {.flipsRows = contains({3, 4, 6, 7}, code),
          .flipsColumns = contains({2, 3, 7, 8}, code),
          .transposes = contains({5, 6, 7, 8}, code)};
}

Tensor upright(const Tensor& image, Orientation orientation) {
  View view{denseStrides(image.shape())};
  const auto flip = [&](size_t axis) {
    view.offset += (image.shape()[axis] - 1) * view.strides[axis];
    view.strides[axis] = -view.strides[axis];
  };
  if (orientation.flipsRows) flip(0);
  if (orientation.flipsColumns) flip(1);
  const Ints order = orientation.transposes ? Ints{1, 0, 2} : Ints{0, 1, 2};
  return viewed(image, permuted(image.shape(), order), {permuted(view.strides, order), view.offset});
}

}  // namespace ferry
