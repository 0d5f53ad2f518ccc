// The .litertlm container: a magic word, a version, a flatbuffer that lists the sections, and the sections.
#pragma once

#include "base/source.h"
#include "schema/litertlm_generated.h"

namespace ferry::litertlm {

using schema::SectionType;

constexpr std::string_view magic = "LITERTLM";
// The role of the TFLite file that holds the decoder.
constexpr std::string_view decoderRole = "tf_lite_prefill_decode";

struct Section {
  SectionType type;
  SourcePtr content;
  std::string role;  // of a TFLite file; it may be empty
};

SourcePtr packSections(const std::vector<Section>& sections);
std::vector<Section> unpackSections(const SourcePtr& file);

}  // namespace ferry::litertlm
