#include "formats/litertlm/llm_metadata.h"

#include "base/text.h"
#include "formats/encodings/protobuf/wire.h"
#include "formats/litertlm/chat_template.h"

namespace ferry::litertlm {
namespace {

using protobuf::WireField;
using protobuf::WireReader;
using protobuf::WireType;

// The numbers of the fields, by message.
enum MetadataField : uint8_t { StopTokens = 2, Sampler = 4, MaxTokens = 5, ModelType = 6, JinjaTemplate = 7 };
enum TokenField : uint8_t { TokenIds = 1, TokenText = 2 };
enum SamplerField : uint8_t { SamplerType = 1, TopK = 2, TopP = 3, Temperature = 4 };
constexpr uint32_t idsField = 1;
constexpr uint32_t genericModelField = 1;
constexpr int64_t topPSampler = 2;

std::string integerField(uint32_t number, int64_t value) {
  std::string out;
  protobuf::appendInteger(out, number, static_cast<uint64_t>(value));
  return out;
}

std::string floatField(uint32_t number, double value) {
  const auto narrow = static_cast<float>(value);
  std::string out;
  protobuf::appendTag(out, number, WireType::Fixed32);
  return out.append(reinterpret_cast<const char*>(&narrow), sizeof narrow);
}

std::string bytesField(uint32_t number, std::string_view content) {
  std::string out;
  protobuf::appendBytes(out, number, content);
  return out;
}

std::string contentOf(const Source& message, const WireField& field) {
  return readString(message, field.begin, field.end - field.begin);
}

// One number, or several that are packed.
std::string numbersIn(const Source& message, const WireField& field) {
  const std::string content = contentOf(message, field);
  std::string_view rest = content;
  std::string numbers;
  while (const std::optional<uint64_t> number = protobuf::takeVarint(rest))
    numbers += text(numbers.empty() ? "" : " ", *number);
  return numbers;
}

void describeToken(const Source& message, const WireField& token, std::vector<std::string>& tokens) {
  WireReader forms(message, token.begin, token.end);
  while (const std::optional<WireField> form = forms.next()) {
    if (form->number == TokenText) tokens.push_back(contentOf(message, *form));
    if (form->number != TokenIds) continue;
    WireReader ids(message, form->begin, form->end);
    while (const std::optional<WireField> id = ids.next()) tokens.push_back(numbersIn(message, *id));
  }
}

}  // namespace

// There is no start token, since the template writes any. Without a model type, the runtime would guess one.
std::string writeLlmMetadata(const ChatFiles& chat, int64_t context) {
  std::string message;
  for (const ChatFiles::Stop& stop : chat.stops)
    message += bytesField(StopTokens, bytesField(TokenIds, integerField(idsField, stop.id)));
  if (const auto& sampling = chat.sampling)
    message +=
        bytesField(Sampler, integerField(SamplerType, topPSampler) + integerField(TopK, sampling->topK) +
                                floatField(TopP, sampling->topP) + floatField(Temperature, sampling->temperature));
  return message + integerField(MaxTokens, context) + bytesField(ModelType, bytesField(genericModelField, "")) +
         bytesField(JinjaTemplate, runtimeTemplate(chat));
}

AttributeTexts describeLlmMetadata(const Source& message) {
  AttributeTexts details;
  std::vector<std::string> stops;
  WireReader fields(message, 0, message.size());
  while (const std::optional<WireField> field = fields.next()) {
    if (field->number == StopTokens) describeToken(message, *field, stops);
    if (field->number == MaxTokens) details.emplace_back("context", numbersIn(message, *field));
    if (field->number == JinjaTemplate) details.emplace_back("chat template", contentOf(message, *field));
  }
  if (!stops.empty()) details.emplace_back("stop tokens", enumerate(stops, stops.size()));
  return details;
}

}  // namespace ferry::litertlm
