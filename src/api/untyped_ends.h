// A format with untyped ends reads back with a batch first and floats for every type. To be compared with its source,
// it gets the source's ends again.
#pragma once

#include "formats/import/listing.h"
#include "formats/model.h"

namespace ferry {

// The shapes in which the file's inputs take the source's, with -1 for a dynamic size.
std::map<std::string, Ints> shapesWithBatch(const Signature& source, const Listing& converted);

// The ends of both are in one order. With `areReal`, quantized ends have become the numbers that they stand for.
void takeTypesOfEnds(const Signature& source, Signature& converted, bool areReal);

}  // namespace ferry
