// A tree of layers as one flat listing. Nested models and wrappers are written out, so that a cut can be made anywhere,
// and the masks that Keras passes along unseen become tensors.
#pragma once

#include "formats/import/listing.h"
#include "formats/keras/layer.h"

namespace ferry::keras {

std::shared_ptr<Listing> listModel(const std::shared_ptr<const ParsedModel>& saved);

}  // namespace ferry::keras
