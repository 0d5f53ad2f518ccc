// A language model as transformers saves it: a folder with config.json and safetensors. The user may name either the
// folder or its config.json.
#include "formats/format.h"

#include <algorithm>

#include "formats/huggingface/chat_files.h"
#include "formats/huggingface/lister.h"

namespace ferry {
namespace huggingface {
namespace {

constexpr std::string_view configName = "config.json";

// Empty for a file that is not transformers' configuration.
std::string modelTypeIn(const SourcePtr& file) {
  try {
    return Document(configName, file).root["model_type"].string();
  } catch (const Error& error) {
    if (!error.blamesModel()) throw;
    return "";
  }
}

// A folder that we cannot read may still hold an exported model. Its config.json then counts for less than that file,
// and is read, to say what is wrong, only if there is none.
Recognition recognise(const ModelFile& file) {
  if (!file.isFolder()) {
    const bool isConfig = ("/" + file.name()).ends_with(text("/", configName));
    return isConfig && (file.head().contains("\"model_type\"") || !modelTypeIn(file.content()).empty())
               ? Recognition::Surely
               : Recognition::No;
  }
  const bool isWhole = std::ranges::contains(file.list(), configName) && hasSafetensors(file);
  return isWhole && findFamily(modelTypeIn(file.find(configName))) ? Recognition::Surely : Recognition::No;
}

ListedModel read(const ModelFile& folder, const ImportOptions& options) {
  const Document config(configName, folder.companion(configName));
  const Decoder decoder = readDecoder(config.root);
  Checkpoint checkpoint(folder);
  ListedModel model = listDecoder(decoder, readWeights(checkpoint, decoder), options);
  model.annotations.chat = std::make_shared<ChatSetup>(chatSetupOf(folder));
  return model;
}

}  // namespace
}  // namespace huggingface

std::vector<Format> huggingfaceFormats() {
  return {{.name = "huggingface",
           .title = "Hugging Face",
           .extension = ".safetensors",
           .recognise = huggingface::recognise,
           .read = huggingface::read}};
}

}  // namespace ferry
