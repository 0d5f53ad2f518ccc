// Steps with regions.
#pragma once

#include "formats/tensorflow/program.h"

namespace ferry::tensorflow {

// "condition", "body", "then", ...
std::string regionName(const Step& step, const Region& region);

// `listings` holds one for each region.
Values translateControl(const Step& step, const std::vector<std::shared_ptr<Listing>>& listings,
                        const Translation& translation);

}  // namespace ferry::tensorflow
