#pragma once

#include <map>
#include <set>
#include <string>

#include "base/text.h"

namespace ferry {

// Hands out names that are unique within one file.
class UniqueNames {
 public:
  // For names that must be kept as they are, such as the model's inputs and outputs.
  void reserve(const std::string& name) { taken_.insert(name); }

  // `wanted`, or that with a number after it.
  std::string claim(const std::string& wanted) {
    std::string name = wanted;
    while (name.empty() || !taken_.insert(name).second) name = text(wanted, "_", ++nextNumber_[wanted]);
    return name;
  }

 private:
  std::set<std::string> taken_;
  std::map<std::string, int> nextNumber_;
};

}  // namespace ferry
