#include "formats/litertlm/bundle.h"

#include <algorithm>

#include "base/error.h"
#include "base/plan.h"
#include "base/zip/zlib_stream.h"
#include "formats/chat/interface.h"
#include "formats/litertlm/container.h"
#include "formats/litertlm/llm_metadata.h"

namespace ferry::litertlm {
namespace {

bool isPrime(int64_t number) {
  for (int64_t divisor = 2; divisor * divisor <= number; ++divisor)
    if (number % divisor == 0) return false;
  return true;
}

// The runtime finds the ends by name, and fills them itself.
int64_t contextOf(const Model& model) {
  const Signature& decode = model.signatures[0];
  if (model.signatures.size() < 2 || !model.annotations.endChanges.empty())
    badUsage("LiteRT-LM needs every signature with its own inputs and outputs; for others, convert with ",
             option("to", "tflite"));
  const auto mask = std::ranges::find(decode.inputNames, chat::fixed::mask) - decode.inputNames.begin();
  const int64_t context = decode.graph->inputs().at(mask)->dim(-1).value();
  if (isPrime(context))
    badUsage("LiteRT-LM takes a prime number for a placeholder, and would change it; give ", option("context"), " ",
             context + 1);
  return context;
}

// Its length as a uint64, then a zlib stream.
SourcePtr packedTokenizer(const std::string& json) {
  const uint64_t length = json.size();
  const auto section = std::make_shared<Plan>();
  section->append(std::as_bytes(std::span(&length, 1)));
  section->append(memorySource(zip::zlibStream(json)));
  return section;
}

}  // namespace

void checkSource(const Annotations& source) {
  if (!source.chat)
    unsupported("a LiteRT-LM bundle is made from a chat model's Hugging Face folder, with its config.json, ",
                "safetensors and tokenizer.json; for this model, use ", option("to", "tflite"));
}

void bundle(Written& written, const Model& model) {
  const int64_t context = contextOf(model);
  const ChatFiles chat = model.annotations.chat->load();
  SourcePtr& file = written.files[0].content;
  file = packSections({{SectionType::LlmMetadata, memorySource(writeLlmMetadata(chat, context))},
                       {SectionType::HuggingFaceTokenizer, packedTokenizer(chat.tokenizer)},
                       {SectionType::TfLiteModel, file, std::string(decoderRole)}});
}

}  // namespace ferry::litertlm
