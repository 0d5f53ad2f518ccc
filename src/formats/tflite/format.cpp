#include "formats/format.h"

#include "formats/tflite/write/writer.h"

namespace ferry {
namespace {

template <const tflite::Dialect& Dialect>
Format formatOf(std::string_view name, std::string_view extension) {
  return {
      .name = name,
      .title = Dialect.title,
      .extension = extension,
      .writer = [](const WriteOptions& options,
                   const Annotations& source) { return makeWriter(Dialect, options, source); },
      .writtenOps = [] { return writtenOps(Dialect); },
  };
}

}  // namespace

std::vector<Format> tfliteFormats() {
  return {formatOf<tflite::tfliteDialect>("tflite", ".tflite"), formatOf<tflite::circleDialect>("circle", ".circle")};
}

}  // namespace ferry
