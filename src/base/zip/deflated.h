// Random access to deflated data, which can only be inflated forwards. The inflater's state is saved at intervals, so a
// jump costs one interval at most, and the latest blocks are cached.
#pragma once

#include "base/zip/records.h"

namespace ferry::zip {

// What the entries of one archive share, so that memory does not grow with their number.
struct Inflation;
std::shared_ptr<Inflation> inflationFor(uint64_t totalBytes);

// The entry's content. Its checksum is tested when a read reaches its end.
SourcePtr inflated(SourcePtr deflated, const Entry& entry, std::shared_ptr<Inflation> shared);

}  // namespace ferry::zip
