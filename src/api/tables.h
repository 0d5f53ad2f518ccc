// The runtimes' tables as `ops` shows them.
#pragma once

#include <set>

#include "api/json.h"
#include "formats/format.h"

namespace ferry {

std::set<std::string> writtenOps(const Format& format);

// [{name, profile, severity, kernels: {op: [type]}, quirks: [{ops: [op], fault, seen}]}], for each profile in turn.
Json describeRuntimes(const Format& format);

}  // namespace ferry
