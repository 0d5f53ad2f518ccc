// The JSON files of a Hugging Face folder.
#pragma once

#include <optional>
#include <set>

#include "base/error.h"
#include "base/source.h"
#include "formats/encodings/json/json.h"

namespace ferry::huggingface {

using json::Json;

// A clone without Git LFS has a few lines of text in the place of each large file.
void refuseLfsPointer(std::string_view name, const Source& file);

// A file that holds one object. A null file gives an empty one.
struct Document {
  Document(std::string_view name, const SourcePtr& file, Json (*parse)(std::string_view) = Json::parse);
  Document(const Document&) = delete;

  std::string content;
  Json root;
};

// One object of config.json. It remembers which keys were read, so that none can change the model unnoticed.
class Settings {
 public:
  // `defaults` stand in for keys that are missing, but not for those that are null. Both may be null.
  Settings(const Json* object, const Json* defaults = nullptr) : object_(object), defaults_(defaults) {}

  // Null for a key without a value.
  const Json* find(std::string_view key);
  const Json& require(std::string_view key);
  // A key without a value is an error, unless there is a fallback.
  int64_t size(std::string_view key, std::optional<int64_t> fallback = {});  // from 1 on
  double positive(std::string_view key, std::optional<double> fallback = {});
  bool flag(std::string_view key, bool fallback = false);

  // Keys with spaces between them: those that cannot change the logits, and those that cannot while they are off.
  void excuse(std::string_view keys);
  void excuseIfOff(std::string_view keys);
  void refuseUnread() const;

 private:
  const Json* object_;
  const Json* defaults_;
  std::set<std::string, std::less<>> read_;
};

}  // namespace ferry::huggingface
