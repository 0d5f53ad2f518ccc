// Whether a converted file computes what its source does, in our interpreter. Both are read as they are, without any
// of the rewrites that a conversion applies.
#pragma once

#include "api/detection.h"
#include "api/options.h"
#include "base/task.h"
#include "eval/distance.h"

namespace ferry {

struct Verification {
  struct Difference {
    std::string tensor;
    std::string node;  // empty for an output
    double error;
  };

  struct TopTokens {
    int64_t same;
    int64_t steps;
  };

  bool matches = false;
  Measure measure = Measure::Largest;
  double tolerance = 0;
  size_t samples = 0;
  SampleFiles files;
  std::vector<Difference> outputs;
  std::vector<Difference> tensors;
  std::optional<Difference> firstMismatch;
  std::optional<TopTokens> topTokens;  // of a language model
  std::string message;
};

// `options` apply to the source, as they did when it was converted.
Task<Verification> verify(OpenModel source, OpenModel converted, Options options, const FileSet* extras);

}  // namespace ferry
