// One scale serves all channels of an activation, so a few large channels leave the others only a few steps. Where the
// layers on either side can take factors for each channel into their weights, this evens the channels out first.
#pragma once

#include "passes/quantize/calibration.h"
#include "passes/quantize/quantize.h"

namespace ferry {

// The graph computes the same afterwards. Beside a node that stays float, the factors become a float Mul.
void balanceChannels(Graph& graph, const ChannelReaches& seen, const NodeFilter& staysFloat);

}  // namespace ferry
