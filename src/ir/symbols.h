#pragma once

#include "ir/type.h"

namespace ferry {

// The symbols in the types' shapes, each once.
inline Shape symbolsOf(const Types& types) {
  Shape symbols;
  for (const Type& type : types)
    if (type.isRanked())
      for (const Dim& dim : type.shape()) dim.collectSymbols(symbols);
  return symbols;
}

}  // namespace ferry
