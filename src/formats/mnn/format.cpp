#include "formats/format.h"

#include "formats/mnn/read/reader.h"
#include "formats/mnn/write/writer.h"

namespace ferry {

std::vector<Format> mnnFormats() {
  return {{.name = "mnn",
           .title = "MNN",
           .extension = ".mnn",
           .recognise = mnn::recognise,
           .read = mnn::read,
           .readOps = mnn::readOps,
           .writer = mnn::makeWriter,
           .profiles = mnn::profiles()}};
}

}  // namespace ferry
