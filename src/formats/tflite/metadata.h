// The named buffers of a TFLite or Circle file, and the files packed behind it.
#pragma once

#include <map>

#include "formats/import/listing.h"

namespace ferry::tflite {

// The entry that describes the inputs and outputs, by position.
constexpr std::string_view descriptionName = "TFLITE_METADATA";
// Our name for the zip archive at the end of the file.
constexpr std::string_view packedFilesName = "packed files";

using NamedBuffers = std::map<std::string, SourcePtr, std::less<>>;

// Without the entries that hold only for the source's own operators and tensors. `first` is the first signature.
std::vector<Metadata> readMetadata(const NamedBuffers& buffers, const SourcePtr& file, const Listing& first);

// Whether a runtime or a tool would act on an entry of this name, so that another format's must not take it.
bool isReservedName(std::string_view name);

}  // namespace ferry::tflite
