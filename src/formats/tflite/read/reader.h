#pragma once

#include "formats/format.h"
#include "formats/tflite/read/reading.h"

namespace ferry::tflite {

// To read a custom op, or a builtin in another way, append a reader to standardReaders().
ListedModel readModel(const ModelFile& file, const ImportOptions& options, const Dialect& dialect,
                      const OperatorReaders& readers = standardReaders());

std::vector<std::string> readOps(const Dialect& dialect);

}  // namespace ferry::tflite
