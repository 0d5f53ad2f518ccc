// The JSON that the API gives back, as api.h lays it out.
#pragma once

#include "api/detection.h"

namespace ferry {

std::string describeConversion(const OpenModel& source, const Format& target, const Model& model,
                               const Written& written);

// `signatures` are all that the file has; `source` holds the one that was imported.
std::string describeModel(const OpenModel& source, const std::vector<std::string>& signatures, const Model& model,
                          bool hasTarget);

std::string describeFormats(const std::vector<const Format*>& formats);

}  // namespace ferry
