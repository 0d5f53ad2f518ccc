#include "formats/format.h"

#include "formats/tflite/read/reader.h"
#include "formats/tflite/write/writer.h"

namespace ferry {
namespace {

bool hasIdentifier(const ModelFile& file, std::string_view identifier) {
  return file.head().size() >= 8 && file.head().substr(4).starts_with(identifier);
}

template <const tflite::Dialect& Dialect>
Format formatOf(std::string_view name, std::string_view extension) {
  return {
      .name = name,
      .title = Dialect.title,
      .extension = extension,
      .recognise =
          [](const ModelFile& file) {
            return hasIdentifier(file, Dialect.identifier) ? Recognition::Surely : Recognition::No;
          },
      .read = [](const ModelFile& file, const ImportOptions& options) { return readModel(file, options, Dialect); },
      .readOps = [] { return readOps(Dialect); },
      .writer = [](const WriteOptions& options,
                   const Annotations& source) { return makeWriter(Dialect, options, source); },
      .profiles = profilesOf(Dialect),
      .holdsLabels = &Dialect == &tflite::tfliteDialect,
      .fixesCache = &Dialect == &tflite::tfliteDialect,
  };
}

}  // namespace

std::vector<Format> tfliteFormats() {
  return {formatOf<tflite::tfliteDialect>("tflite", ".tflite"), formatOf<tflite::circleDialect>("circle", ".circle")};
}

}  // namespace ferry
