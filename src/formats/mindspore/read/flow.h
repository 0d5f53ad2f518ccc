// The file has no If or While. Its subgraphs end in tail calls, which are jumps with arguments, and this finds the
// branches and loops that they form.
#pragma once

#include "formats/import/listing.h"

namespace ferry::mindspore {

// A subgraph, without the primitives that end it.
struct Step {
  struct Jump {
    size_t destination;
    size_t argumentCount;
  };

  // Its outputs are the results if there is no jump, and otherwise the arguments of each jump in turn. With two jumps
  // the condition comes first, and true takes the first jump.
  std::shared_ptr<Listing> listing;
  std::vector<Jump> jumps;
};

class Flow {
 public:
  explicit Flow(std::vector<Step> steps);

  // Takes `jumps`, whose condition and arguments are the translation's inputs, and gives the final results.
  Values follow(const Translation& t, const std::vector<Step::Jump>& jumps) const;

 private:
  class Walk;
  static constexpr size_t end = SIZE_MAX;

  struct Loop {
    size_t test;  // the one step that can leave it
    size_t exit;  // which of that step's jumps does
  };

  void search(std::vector<size_t>& finished, std::vector<std::vector<size_t>>& returning) const;
  Loop loopAt(size_t head, std::vector<size_t> pending, const std::vector<std::vector<size_t>>& callers) const;
  size_t meetingPoint(const std::vector<Step::Jump>& jumps) const;

  std::vector<Step> steps_;
  std::vector<std::optional<Loop>> loops_;  // for the steps that start one
  std::vector<size_t> sequels_;             // for each step, where all ways on from it meet
};

}  // namespace ferry::mindspore
