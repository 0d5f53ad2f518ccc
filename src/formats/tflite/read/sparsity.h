#pragma once

#include "base/source.h"
#include "formats/tflite/dialect.h"

namespace ferry::tflite {

// The elements of a sparse tensor with the zeros filled in, once they are read. The encoding is a tree with a level for
// each axis and for each axis within a block; a level lists either all its children or those that have values.
SourcePtr densified(const schema::SparsityParameters& encoding, DType dtype, const Ints& shape, SourcePtr values);

}  // namespace ferry::tflite
