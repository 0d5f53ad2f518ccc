#include "formats/huggingface/chat_files.h"

#include <algorithm>

#include "formats/huggingface/settings.h"

namespace ferry::huggingface {
namespace {

// By name; null where the folder lacks one.
using Files = std::map<std::string, SourcePtr>;

constexpr const char* configName = "config.json";
constexpr const char* generationName = "generation_config.json";
constexpr const char* tokenizerName = "tokenizer.json";
constexpr const char* tokenizerConfigName = "tokenizer_config.json";
constexpr const char* specialTokensName = "special_tokens_map.json";
constexpr const char* templateName = "chat_template.jinja";

// tokenizer_config.json has one template, or several by name.
std::string templateOf(const Files& files, const Json& tokenizerConfig) {
  if (const SourcePtr& file = files.at(templateName)) return readString(*file, 0, file->size());
  const Json* given = tokenizerConfig.find("chat_template");
  if (given && given->kind == Json::String) return given->string();
  if (given)
    for (const Json& named : given->items)
      if (named["name"].string() == "default") return named["template"].string();
  unsupported("it has no chat template, in ", templateName, " or in ", tokenizerConfigName,
              ". Take the model's instruction-tuned version, or add a template, or convert only the graphs with ",
              option("to", "tflite"));
}

// A token is its text, or an object with that as its content.
void addSpecialTokens(const Json& settings, std::map<std::string, std::string>& tokens) {
  for (const char* name : {"bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token"})
    if (const Json* token = settings.find(name))
      tokens[name] = (token->kind == Json::Object ? (*token)["content"] : *token).string();
}

// A tokenizer that was saved in training may pad or truncate, which transformers switches off for a chat.
std::string withoutLengthLimits(const Json& tokenizer) {
  std::string json;
  json.reserve(tokenizer.raw.size());
  for (const Json& member : tokenizer.items) {
    const char* quote = member.kind == Json::String ? "\"" : "";
    json += text(json.empty() ? "{\"" : ",\"", member.key, "\":");
    if (member.key == "truncation" || member.key == "padding")
      json += "null";
    else
      json.append(quote).append(member.raw).append(quote);
  }
  json += '}';
  return json;
}

// Those of generation_config.json, with which transformers generates; else those of config.json or the tokenizer.
std::vector<ChatFiles::Stop> stopsOf(const Json* ids, const Json& tokenizer, const std::string& endOfText) {
  std::map<int64_t, std::string> texts;
  if (const Json* added = tokenizer.find("added_tokens"))
    for (const Json parsed = Json::parse(added->raw); const Json& token : parsed.items)
      texts[token["id"].integer()] = token["content"].string();
  std::vector<ChatFiles::Stop> stops;
  if (ids)
    for (const Json& id : ids->kind == Json::Array ? std::span(ids->items) : std::span(ids, 1))
      stops.push_back({id.integer(), texts[id.integer()]});
  else
    for (const auto& [id, content] : texts)
      if (content == endOfText) stops.push_back({id, content});
  if (stops.empty()) unsupported("no token ends its answers: ", generationName, " needs an eos_token_id");
  for (const ChatFiles::Stop& stop : stops)
    if (stop.id < 0 || stop.id > INT32_MAX) invalid("it has the eos_token_id ", stop.id);
  return stops;
}

std::optional<ChatFiles::Sampling> samplingOf(const Json& generation) {
  const Json* samples = generation.find("do_sample");
  if (!samples || !samples->flag()) return std::nullopt;
  const auto setting = [&](const char* key, double usual) {
    const Json* given = generation.find(key);
    return given && given->real() > 0 ? std::min<double>(given->real(), INT32_MAX) : usual;
  };
  return ChatFiles::Sampling{.topK = static_cast<int64_t>(setting("top_k", 50)),
                             .topP = std::min(setting("top_p", 1), 1.0),
                             .temperature = setting("temperature", 1)};
}

ChatFiles load(const Files& files) {
  if (!files.at(tokenizerName))
    fail(ErrorCode::MissingFile, "the model needs the file ", tokenizerName,
         "; write it with: transformers.AutoTokenizer.from_pretrained(FOLDER).save_pretrained(FOLDER)");
  const Document tokenizer(tokenizerName, files.at(tokenizerName), Json::outline);
  if (!tokenizer.root.find("model")) invalid(tokenizerName, " holds no tokenizer");
  const Document config(configName, files.at(configName));
  const Document generation(generationName, files.at(generationName));
  const Document tokenizerConfig(tokenizerConfigName, files.at(tokenizerConfigName));

  ChatFiles chat{.tokenizer = withoutLengthLimits(tokenizer.root),
                 .chatTemplate = templateOf(files, tokenizerConfig.root),
                 .sampling = samplingOf(generation.root)};
  addSpecialTokens(Document(specialTokensName, files.at(specialTokensName)).root, chat.specialTokens);
  addSpecialTokens(tokenizerConfig.root, chat.specialTokens);
  const Json* ids = generation.root.find("eos_token_id");
  const auto endOfText = chat.specialTokens.find("eos_token");
  chat.stops = stopsOf(ids ? ids : config.root.find("eos_token_id"), tokenizer.root,
                       endOfText == chat.specialTokens.end() ? "" : endOfText->second);
  return chat;
}

}  // namespace

ChatSetup chatSetupOf(const ModelFile& folder) {
  Files files;
  for (const char* name :
       {configName, generationName, tokenizerName, tokenizerConfigName, specialTokensName, templateName})
    files[name] = folder.find(name);
  return {[files] { return load(files); }};
}

}  // namespace ferry::huggingface
