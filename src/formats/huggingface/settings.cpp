#include "formats/huggingface/settings.h"

#include <algorithm>
#include <cmath>

#include "base/words.h"

namespace ferry::huggingface {
namespace {

[[noreturn]] void rejectValue(const Json& value, std::string_view wanted) {
  constexpr size_t longestQuote = 40;
  invalid("config.json has ", value.raw.substr(0, longestQuote), " for ", value.key, ", which needs ", wanted);
}

}  // namespace

void refuseLfsPointer(std::string_view name, const Source& file) {
  constexpr std::string_view pointer = "version https://git-lfs";
  if (file.size() >= pointer.size() && readString(file, 0, pointer.size()) == pointer)
    fail(ErrorCode::MissingFile, name, " is a Git LFS pointer; get the real file with: git lfs pull");
}

Document::Document(std::string_view name, const SourcePtr& file, Json (*parse)(std::string_view)) {
  constexpr uint64_t mostBytes = 100'000'000;  // the limit of safetensors, and thrice the largest tokenizers
  if (!file) return;
  refuseLfsPointer(name, *file);
  if (file->size() > mostBytes) invalid(name, " has more than ", mostBytes, " bytes of JSON");
  content = readString(*file, 0, file->size());
  try {
    root = parse(content);
  } catch (const Error& error) {
    fail(error.code, name, ": ", error.message);
  }
  if (root.kind != Json::Object) invalid(name, " holds no JSON object");
}

const Json* Settings::find(std::string_view key) {
  read_.emplace(key);
  if (object_ && std::ranges::contains(object_->items, key, &Json::key)) return object_->find(key);
  return defaults_ ? defaults_->find(key) : nullptr;
}

const Json& Settings::require(std::string_view key) {
  const Json* value = find(key);
  if (!value) invalid("config.json has no value for ", key);
  return *value;
}

int64_t Settings::size(std::string_view key, std::optional<int64_t> fallback) {
  if (fallback && !find(key)) return *fallback;
  const double number = positive(key);
  if (number != std::floor(number) || number > INT32_MAX) rejectValue(require(key), "a whole number below 2^31");
  return static_cast<int64_t>(number);
}

double Settings::positive(std::string_view key, std::optional<double> fallback) {
  if (fallback && !find(key)) return *fallback;
  const Json& value = require(key);
  const bool isNumber = value.kind == Json::Word && value.raw[0] >= '0' && value.raw[0] <= '9';
  if (!isNumber || value.real() <= 0 || !std::isfinite(value.real())) rejectValue(value, "a positive number");
  return value.real();
}

bool Settings::flag(std::string_view key, bool fallback) {
  const Json* value = find(key);
  if (value && value->raw != "true" && value->raw != "false") rejectValue(*value, "true or false");
  return value ? value->flag() : fallback;
}

void Settings::excuse(std::string_view keys) {
  for (const std::string& key : splitAt(' ', keys)) read_.insert(key);
}

void Settings::excuseIfOff(std::string_view keys) {
  for (const std::string& key : splitAt(' ', keys))
    if (const Json* value = object_ ? object_->find(key) : nullptr; value && value->raw == "false") read_.insert(key);
}

// Keys with an underscore in front are transformers' notes to itself.
void Settings::refuseUnread() const {
  if (!object_) return;
  std::vector<std::string> keys;
  for (const Json& item : object_->items)
    if (!read_.contains(item.key) && !item.isNull() && !item.key.starts_with('_'))
      keys.push_back(text(object_->key, object_->key.empty() ? "" : ".", item.key));
  if (!keys.empty())
    unsupported("we do not know what config.json means by ", enumerate(keys),
                " for this architecture; if the model does not depend on it, remove it");
}

}  // namespace ferry::huggingface
