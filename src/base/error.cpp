#include "base/error.h"

#include <array>

namespace ferry {

std::string_view nameOf(ErrorCode code) {
  static constexpr std::array names{"usage",       "unknown-format", "missing-file", "invalid-model",
                                    "unsupported", "too-large",      "mismatch",     "internal"};
  return names.at(static_cast<size_t>(code));
}

void throwError(ErrorCode code, MessageParts message) { throw Error(code, compose(message)); }

}  // namespace ferry
