// Keeps a result about as small as its source, and says why where it is not.
#pragma once

#include "api/options.h"
#include "rewrite/target.h"

namespace ferry {

// The constants of a model. Those that show the same bytes count once.
struct Census {
  Census(const Model& model, const Target* target = nullptr);

  double bytes = 0;
  double elements = 0;
  double repeatedBytes = 0;            // in further uses
  bool hasBlocks = false;              // that count as such; without a target, all do
  std::map<uint32_t, double> bytesOf;  // by the source node that uses them first
};

class Growth {
 public:
  // For a model that has not been fitted to its target yet.
  Growth(const Model& model, uint64_t sourceBytes);

  // For a fitted model that has grown: undoes what it can without changing a number. Says whether to fit it again.
  bool curb(Model& model, const Target& target, const Options& options) const;

  // Nothing unless the files are much larger than the source.
  std::optional<Message> explain(const Model& model, const Target& target, const Written& written,
                                 const Options& options) const;

 private:
  std::optional<Census> before_;  // none for a source so small that its growth does not matter
  double sourceBytes_;
};

}  // namespace ferry
