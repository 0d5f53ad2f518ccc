// What a source and its result make of one sample, in our interpreter, for people to look at.
#pragma once

#include "api/pairing.h"

namespace ferry {

struct Trial {
  struct Output {
    std::string name;
    std::optional<Layout> layout;  // if it is an image
    Tensor source;                 // both are real numbers in float32
    Tensor result;
  };

  size_t samples = 0;  // that there are to choose from
  std::vector<Output> outputs;
  std::vector<std::string> labels;  // that came with the source
};

Trial trySample(const Pairing& models, size_t index);

}  // namespace ferry
