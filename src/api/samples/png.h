// What stb_image does not offer for PNG files: their chunks, and decoding in the memory of the pixels alone.
#pragma once

#include "ir/tensor.h"

namespace ferry {

// The contents of the chunks of one kind, such as "IDAT". None if the file is not a PNG.
std::vector<SourcePtr> pngChunks(const SourcePtr& file, std::string_view kind);

// uint8 or uint16 [height, width, 3 or 4] of an RGB or RGBA image without interlacing, which is how photos are stored.
// Nothing for any other file. stb_image must have accepted the header.
std::optional<Tensor> readTrueColourPng(const SourcePtr& file);

}  // namespace ferry
