#include "formats/format.h"

#include "formats/mindspore/read/reader.h"
#include "formats/mindspore/write/writer.h"

namespace ferry {

std::vector<Format> mindsporeFormats() {
  return {{.name = "ms",
           .title = "MindSpore Lite",
           .extension = ".ms",
           .recognise = mindspore::recognise,
           .read = mindspore::read,
           .readOps = mindspore::readOps,
           .writer = mindspore::makeWriter,
           .profiles = mindspore::profiles()}};
}

}  // namespace ferry
