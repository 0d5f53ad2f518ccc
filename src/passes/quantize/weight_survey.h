// What planning must know of the layers' weights. A search makes many plans, and this reads the weights once for all.
#pragma once

#include <unordered_map>

#include "ir/graph.h"

namespace ferry {

class WeightSurvey {
 public:
  // The largest magnitude in each output channel.
  const std::vector<double>& magnitudesOf(const Node& layer, const Constant& weights);

  // The mean error that rounding to `element` adds to each output channel, given the mean of each input channel.
  const std::vector<double>& roundingShiftsOf(const Node& layer, const Constant& weights, const Element& element,
                                              const std::vector<double>& means);

 private:
  struct Layer {
    std::vector<double> magnitudes;
    Element element;
    std::vector<double> shifts;  // for that element
  };

  std::unordered_map<const Node*, Layer> layers_;
};

}  // namespace ferry
