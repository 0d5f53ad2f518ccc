#pragma once

#include "base/source.h"

namespace ferry::zip {

// Deflates at the quickest level, in zlib's own wrapping (RFC 1950).
Bytes zlibStream(std::string_view content);

}  // namespace ferry::zip
