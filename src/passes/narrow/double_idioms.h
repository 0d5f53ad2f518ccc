#pragma once

#include "rewrite/rule.h"

namespace ferry {

// Exact rewrites of the float64 that exporters write without needing it.
std::span<const Rule> doubleIdioms();

}  // namespace ferry
