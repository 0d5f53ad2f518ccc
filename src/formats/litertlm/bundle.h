// Puts a chat model's TFLite file into a bundle with its tokenizer and its template.
#pragma once

#include "formats/format.h"

namespace ferry::litertlm {

// Refuses a source that is no chat model, before any work is done on it.
void checkSource(const Annotations& source);

void bundle(Written& written, const Model& model);

}  // namespace ferry::litertlm
