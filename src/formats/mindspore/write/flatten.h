#pragma once

#include "formats/mindspore/write/spelling.h"

namespace ferry::mindspore {

// Turns the one block of a program, with those nested in it, into subgraphs that call each other.
void flatten(Program& program);

}  // namespace ferry::mindspore
