#include "formats/format.h"

#include "formats/ncnn/read/reader.h"
#include "formats/ncnn/write/writer.h"

namespace ferry {

std::vector<Format> ncnnFormats() {
  return {{.name = "ncnn",
           .title = "ncnn",
           .extension = ".param",
           .recognise = ncnn::recognise,
           .read = ncnn::read,
           .readOps = ncnn::layerNames,
           .writer = ncnn::makeWriter,
           .profiles = ncnn::profiles(),
           .hasUntypedEnds = true}};
}

}  // namespace ferry
