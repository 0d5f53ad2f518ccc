// The Mats and parameters that convolutions and pools share.
#pragma once

#include <functional>

#include "formats/ncnn/write/mats.h"
#include "ops/attributes/window.h"

namespace ferry::ncnn {

struct Sliding {
  // With `same` spelled out as padding, which it can be for static sizes and for strides of 1.
  Sliding(const Node& node, Window window, Ints kernel);

  // Padding that is still `same`, or is negative, is left out.
  Attributes attributes(bool hasDilations) const;

  Window window;
  Ints kernel;
};

// Adds one layer, given its input, its result's Mat and how it slides.
using AddLayer = std::function<Term*(Term* x, const Mat& result, const Sliding& sliding)>;

// Runs a node whose channels come first. The layers for one and for three spatial axes are up to 35 times slower than
// those for two, so these serve wherever they can. `fill` is what padding stands for, if a number can.
Term* slide(Speller& out, const Node& node, Term* x, Sliding sliding, std::optional<double> fill, const AddLayer& add);

}  // namespace ferry::ncnn
