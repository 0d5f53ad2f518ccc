// Keras passes masks from layer to layer with no trace in a config, by rules that differ between its releases.
#pragma once

#include "formats/keras/node_adder.h"

namespace ferry::keras {

// Gives a plain layer's first result its mask.
void passMask(NodeAdder& nodes, const Layer& layer, const Call& call, Flow& result);
// What is left of a mask after a recurrent layer or a wrapper of steps.
TensorId maskAfterSteps(NodeAdder& nodes, const Layer& layer, TensorId mask);

}  // namespace ferry::keras
