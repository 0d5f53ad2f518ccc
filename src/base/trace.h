// A running account of a conversion on standard error, for debugging rules.
#pragma once

#include "base/text.h"

namespace ferry {

void setTracing(bool isOn);
bool isTracing();

void writeTrace(TextParts parts);
[[gnu::always_inline]] inline void trace(const auto&... parts) {
  if (isTracing()) writeTrace({parts...});
}

}  // namespace ferry
