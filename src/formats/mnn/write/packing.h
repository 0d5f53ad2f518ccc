// The kernels for images work on NC4HW4, a layout with a few channels side by side. Given a plain tensor, some convert
// it there and back, and others crash.
#pragma once

#include "formats/kit/program.h"

namespace ferry::mnn {

// Packs images before the first such kernel, keeps them packed through the ops that allow it, and unpacks them for the
// others and for the ends.
void packChannels(kit::Program& program);

// The runtime merges a Transpose with the unpacking or packing of `image`. If the sizes that it swaps are those of
// the channels and the pixels, it moves the channels back, whichever axes were meant. `shape` and `permutation` are
// from the image's side.
bool mayPassForChannelsLast(const Shape& image, const Shape& shape, const Ints& permutation);

// Whether the op works on one element at a time, and takes packed images.
bool isPackedElementwise(std::string_view op);

}  // namespace ferry::mnn
