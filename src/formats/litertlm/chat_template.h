#pragma once

#include "formats/chat/setup.h"

namespace ferry::litertlm {

// The publisher's template, inside one that makes LiteRT-LM feed the model what transformers would.
std::string runtimeTemplate(const ChatFiles& chat);

}  // namespace ferry::litertlm
