#include "formats/format.h"

#include "formats/mindspore/write/writer.h"

namespace ferry {

std::vector<Format> mindsporeFormats() {
  return {{.name = "ms",
           .title = "MindSpore Lite",
           .extension = ".ms",
           .writer = mindspore::makeWriter,
           .writtenOps = mindspore::writtenOps}};
}

}  // namespace ferry
