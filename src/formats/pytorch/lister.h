// From an exported program to a listing: its signature, and the weights and states among its placeholders.
#pragma once

#include "formats/format.h"

namespace ferry::pytorch {

std::shared_ptr<Listing> listProgram(const ModelFile& folder, const std::string& name, const ImportOptions& options,
                                     Annotations& annotations);

}  // namespace ferry::pytorch
