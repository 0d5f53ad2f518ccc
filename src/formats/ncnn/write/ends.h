// The Mats that an app passes in and gets back. They have the source's axes, less at most one, which is the batch.
#pragma once

#include "formats/model.h"
#include "formats/ncnn/write/mats.h"

namespace ferry::ncnn {

// A dynamic batch of images would need a recent runtime, and its slower Reshapes. If the model treats each item on its
// own, this makes it a model for one, which any release runs and a recent one repeats. Says whether it did.
bool reduceToOneItem(Signature& signature);

// Spells the graph between its Mats.
Terms spellWithEnds(Speller& out, const Signature& signature, const Terms& inputs);

// "float32 Mat w=224 h=224 c=3". `type` is the source's.
std::string describeMat(const Type& type, bool isInput, bool isOneItem);

}  // namespace ferry::ncnn
