// The protobuf message that tells the runtime how to chat: LiteRT-LM's runtime/proto/llm_metadata.proto.
#pragma once

#include "formats/chat/setup.h"
#include "formats/import/node_attributes.h"

namespace ferry::litertlm {

std::string writeLlmMetadata(const ChatFiles& chat, int64_t context);

// The context, the stop tokens and the template, for `inspect`.
AttributeTexts describeLlmMetadata(const Source& message);

}  // namespace ferry::litertlm
