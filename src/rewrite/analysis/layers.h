// What Conv, ConvTranspose and Dense share: they take (x, weights[out, ..., in]) and perhaps bias[out].
#pragma once

#include "ir/graph.h"

namespace ferry {

// Of the layer's first operand, and of its result.
int64_t channelAxisOf(const Node& layer);

// A layer with a float input and constant integer weights, whose kernel rounds that input as it runs.
bool isDynamicRange(const Node& node);

// The weights that such kernels take: int8 with no zero point, and one scale or one for each row.
bool isSymmetricByRows(const Element& weights);

// Rounding an input takes a pass over it, which pays only where each of its elements meets many weights. Depthwise
// and first convolutions are not such layers, and their few weights are sensitive.
bool paysToRoundInputs(const Constant& weights);

// A Dense on a sequence whose length may change from run to run.
bool hasVaryingLength(const Node& node);

// Integer kernels add the bias to the raw sum of products, so it must be in that sum's scale.
Element biasElementFor(const Element& x, const Element& weights);
// Nothing if it does not fit.
std::optional<Constant> integerBias(const Constant& bias, const Element& x, const Element& weights);

}  // namespace ferry
