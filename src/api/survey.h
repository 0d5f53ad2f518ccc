// What each of some files is for: the model and its companions, samples, or labels.
#pragma once

#include "api/detection.h"

namespace ferry {

struct Survey {
  struct Parts {
    std::string entry;
    std::vector<std::string> files;    // those that it is read from, in order
    std::vector<std::string> missing;  // it cannot be read without these
    std::vector<std::string> wanted;   // these usually come with it
  };

  std::vector<std::string> models;
  std::optional<Parts> model;    // the one that was asked for, or the only one
  std::optional<Error> problem;  // why there is no model, or why it cannot be read though nothing is missing
  std::vector<std::string> samples;
  std::vector<std::string> labels;
};

// `names` are those of all the files. `entry` counts only if there is something at it.
Survey surveyFiles(const FileSet& files, const std::vector<std::string>& names,
                   const std::optional<std::string>& entry);

}  // namespace ferry
