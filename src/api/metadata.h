// Which of the source's metadata the result gets.
#pragma once

#include "formats/format.h"

namespace ferry {

// Of the inputs and outputs of the first signature, which are those that metadata describes.
std::vector<Element> elementsOfEnds(const Model& model);

// Leaves the model the entries that the writer can hold and that are true of it now, and warns of the others.
// `imported` is what `elementsOfEnds` gave before the passes.
void carryMetadata(Model& model, const std::vector<Element>& imported, const Writer& writer, const PixelScale& pixels);

}  // namespace ferry
