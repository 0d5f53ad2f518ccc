// The CPU operators that HarmonyOS's MindSpore Lite Kit publishes. Its built-in runtime cannot be upgraded by an app,
// so this is the shorter of the lists that its releases have had.
#pragma once

#include "formats/format.h"

namespace ferry::mindspore {

// The runtime's own limits, and those of that list.
const Target& harmonyTarget();

// The written ops that the list lacks, each once.
std::vector<std::string> unlistedOps(const std::vector<WrittenOp>& ops);

}  // namespace ferry::mindspore
