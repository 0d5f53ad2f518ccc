// The values of one graph's symbols while that graph is run or copied.
#pragma once

#include <map>

#include "ir/op.h"

namespace ferry {

class Bindings {
 public:
  // Takes the value of each bare symbol in `symbolic` from the same place in `actual`, unless it has one already.
  void learn(const Shape& symbolic, const Shape& actual);
  void learn(const Type& symbolic, const Type& actual);

  // Symbols without a value stay as they are.
  Op applied(const Op& op) const;

 private:
  std::map<Dim, Dim, Dim::Before> values_;
};

}  // namespace ferry
