// The options of every call, checked once for every host.
#pragma once

#include "formats/format.h"
#include "ops/support/window.h"

namespace ferry {

struct Options {
  std::string from;
  std::string to;
  ImportOptions import;
  std::map<std::string, Layout> ioLayouts;  // the name "" stands for every image input and output
  bool dequantize = false;
  WriteOptions write;
};

// An option that is unknown or of the wrong type is a usage error.
Options parseOptions(std::string_view json);

}  // namespace ferry
