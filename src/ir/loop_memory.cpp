#include "ir/loop_memory.h"

#include <map>

namespace ferry {
namespace {

constexpr int64_t shallowestRecalled = 4;

// Readers nest loops through builders of their own, so these cannot be a builder's.
int64_t depth = 0;
std::map<Ints, SettledLoop> settledLoops;

}  // namespace

LoopMemory::LoopMemory(const Origin& origin, const Values& initial) : key_{depth + 1, std::ssize(origin)} {
  key_.append_range(origin);
  for (const Value* value : initial) {
    const Type& type = value->type();
    key_.insert(key_.end(),
                {static_cast<int64_t>(type.dtype()), value->constant() ? 1 : 0, type.isRanked() ? type.rank() : -1});
    if (type.isRanked()) key_.append_range(sizesOr(type.shape(), -1));
  }
  ++depth;
}

LoopMemory::~LoopMemory() {
  if (--depth == 0) settledLoops.clear();
}

const SettledLoop* LoopMemory::recall() const {
  const auto found = settledLoops.find(key_);
  return found == settledLoops.end() ? nullptr : &found->second;
}

void LoopMemory::keep(SettledLoop settled) const {
  if (depth >= shallowestRecalled) settledLoops[key_] = std::move(settled);
}

}  // namespace ferry
