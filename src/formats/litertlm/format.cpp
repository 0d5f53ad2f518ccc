// LiteRT-LM's bundle of a chat model. Its graphs are a TFLite file, which that format reads and writes.
#include "formats/format.h"

#include <algorithm>

#include "base/error.h"
#include "formats/litertlm/bundle.h"
#include "formats/litertlm/container.h"
#include "formats/litertlm/llm_metadata.h"
#include "formats/tflite/read/reader.h"
#include "formats/tflite/write/writer.h"

namespace ferry {
namespace litertlm {
namespace {

class LoneFile final : public FileSet {
 public:
  explicit LoneFile(SourcePtr content) : content_(std::move(content)) {}

  SourcePtr open(const std::string& name) const override { return name.empty() ? content_ : nullptr; }
  std::vector<std::string> list(const std::string& /*folder*/) const override { return {}; }

 private:
  SourcePtr content_;
};

Recognition recognise(const ModelFile& file) {
  return file.head().starts_with(magic) ? Recognition::Surely : Recognition::No;
}

bool holdsDecoder(const Section& section) {
  return section.type == SectionType::TfLiteModel && (section.role.empty() || section.role == decoderRole);
}

std::string nameOf(const Section& section) {
  const std::string_view type = schema::EnumNameSectionType(section.type);
  return text(type.empty() ? "UnknownSection" : type, section.role.empty() ? "" : " ", section.role);
}

ListedModel read(const ModelFile& file, const ImportOptions& options) {
  const std::vector<Section> sections = unpackSections(file.content());
  const auto decoder = std::ranges::find_if(sections, holdsDecoder);
  if (decoder == sections.end()) unsupported("the bundle has no TFLite file with the role ", decoderRole);
  if (std::ranges::contains(sections, SectionType::TfLiteWeights, &Section::type))
    unsupported("the bundle keeps its weights apart from its graphs");
  const LoneFile graphs(decoder->content);
  ListedModel model = readModel(ModelFile(graphs, ""), options, tflite::tfliteDialect);

  Annotations& annotations = model.annotations;
  for (const Section& section : sections) {
    if (section.type == SectionType::LlmMetadata)
      annotations.details = joined(annotations.details, describeLlmMetadata(*section.content));
    else if (&section != &*decoder)
      annotations.details.emplace_back(nameOf(section), text(section.content->size(), " bytes"));
  }
  if (!options.to.empty()) annotations.warnings.emplace_back("of the bundle, only the decoder's graphs are converted");
  return model;
}

std::unique_ptr<Writer> makeBundleWriter(const WriteOptions& options, const Annotations& source) {
  checkSource(source);
  return makeWriter(tflite::tfliteDialect, options, source);
}

// LiteRT-LM runs on CPUs and GPUs.
std::vector<Profile> profiles() {
  std::vector<Profile> kept = profilesOf(tflite::tfliteDialect);
  std::erase_if(kept, [](const Profile& profile) { return !profile.name.empty() && profile.name != "gpu"; });
  return kept;
}

}  // namespace
}  // namespace litertlm

std::vector<Format> litertlmFormats() {
  return {{.name = "litertlm",
           .title = "LiteRT-LM",
           .extension = ".litertlm",
           .recognise = litertlm::recognise,
           .read = litertlm::read,
           .writer = litertlm::makeBundleWriter,
           .profiles = litertlm::profiles(),
           .fixesCache = true,
           .bundle = litertlm::bundle}};
}

}  // namespace ferry
