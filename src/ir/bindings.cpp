#include "ir/bindings.h"

namespace ferry {

void Bindings::learn(const Shape& symbolic, const Shape& actual) {
  for (size_t i = 0; i < symbolic.size() && i < actual.size(); ++i)
    if (symbolic[i].isSymbol()) values_.emplace(symbolic[i], actual[i]);
}

void Bindings::learn(const Type& symbolic, const Type& actual) {
  if (symbolic.isRanked() && actual.isRanked()) learn(symbolic.shape(), actual.shape());
}

Op Bindings::applied(const Op& op) const {
  if (op.symbols().empty()) return op;
  return op.substituted([this](const Dim& symbol) {
    const auto found = values_.find(symbol);
    return found == values_.end() ? symbol : found->second;
  });
}

}  // namespace ferry
