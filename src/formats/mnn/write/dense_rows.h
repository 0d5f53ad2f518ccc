// A dense layer is a convolution of [rows, inputs, 1, 1] between two Reshapes, which unpack and pack its rows.
#pragma once

#include "formats/kit/program.h"

namespace ferry::mnn {

// Computes the functions that follow a dense layer on its rows as they are, so that the next layer needs neither copy.
void keepDenseRows(kit::Program& program);

}  // namespace ferry::mnn
