// Converts whatever libFuzzer makes of the tests' models. Any outcome but a file or a refusal is a finding.
//
// An input is a run of files, each after a line "\n@file NAME\n". The first is the model; without a name it stands for
// the folder. tests/runtime/harness/seeds.py writes that form.
#include <algorithm>
#include <array>
#include <map>

#include "api/api.h"
#include "base/error.h"

namespace ferry {
namespace {

constexpr std::string_view marker = "\n@file ";
constexpr uint64_t mostPulledBytes = 1 << 20;  // a few bytes can describe gigabytes of zeros

class Bundle final : public FileSet {
 public:
  explicit Bundle(std::string_view input) {
    while (input.starts_with(marker)) {
      input.remove_prefix(marker.size());
      const std::string_view entry = input.substr(0, input.find(marker));
      input.remove_prefix(entry.size());
      const std::string name(entry.substr(0, entry.find('\n')));
      if (!model) model = name;
      if (!name.empty()) files_[name] = memorySource(entry.substr(std::min(name.size() + 1, entry.size())));
    }
  }

  SourcePtr open(const std::string& name) const override { return files_.contains(name) ? files_.at(name) : nullptr; }

  std::vector<std::string> list(const std::string& folder) const override {
    const std::string prefix = folder.empty() ? "" : folder + "/";
    std::vector<std::string> names;
    for (const auto& [name, content] : files_)
      if (name.starts_with(prefix) && !name.substr(prefix.size()).contains('/'))
        names.push_back(name.substr(prefix.size()));
    return names;
  }

  std::optional<std::string> model;

 private:
  std::map<std::string, SourcePtr> files_;
};

void exercise(const Bundle& files, const std::string& model, size_t choice) {
  constexpr std::array targets{"onnx", "tflite", "circle", "ms", "mnn", "ncnn", "litertlm"};
  if (choice % (targets.size() + 1) == targets.size()) {
    inspect(files, model, "{}");
    return;
  }
  const std::string options = text(R"({"to":")", targets.at(choice % (targets.size() + 1)), R"("})");
  for (const NamedFile& file : convert(files, model, options).alone().files)
    readBytes(*file.content, 0, std::min(file.content->size(), mostPulledBytes));
}

}  // namespace
}  // namespace ferry

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  const std::string_view input(data, size);
  const ferry::Bundle files(input);
  if (!files.model) return -1;
  try {
    ferry::exercise(files, *files.model, std::hash<std::string_view>()(input));
  } catch (const ferry::Error& error) {
    if (error.code == ferry::ErrorCode::Internal) throw;
  }
  return 0;
}
