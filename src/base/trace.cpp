#include "base/trace.h"

#include <unistd.h>

#include <algorithm>

namespace ferry {
namespace {

bool tracing = false;

}  // namespace

void setTracing(bool isOn) { tracing = isOn; }

bool isTracing() { return tracing; }

void writeTrace(TextParts parts) {
  std::string lines = concatenate(parts) + "\n";
  // Names come from the model, and must not steer a terminal.
  std::ranges::replace_if(lines, [](char c) { return c != '\n' && (c < ' ' || c > '~'); }, '?');
  write(STDERR_FILENO, lines.data(), lines.size());
}

}  // namespace ferry
