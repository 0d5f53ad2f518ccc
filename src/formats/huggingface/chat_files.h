// The tokenizer, the chat template and the settings for generating.
#pragma once

#include "formats/chat/setup.h"
#include "formats/format.h"

namespace ferry::huggingface {

// Opens the files and reads none of them yet.
ChatSetup chatSetupOf(const ModelFile& folder);

}  // namespace ferry::huggingface
