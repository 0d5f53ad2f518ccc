// A rewrite of one node in progress. The new nodes gather in front of it, and vanish again unless they are committed.
#pragma once

#include "ir/builder.h"

namespace ferry {

class Staging {
 public:
  explicit Staging(Node& root);
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;
  ~Staging();

  Builder& builder() { return builder_; }
  // The new nodes that `results` depend on, in order. The others are erased.
  std::vector<Node*> nodesFor(const Values& results);
  // Whether `results` can take over each symbol of the root that no input of the graph reveals.
  bool keepsSymbols(const Values& results) const;
  // Gives the root's uses to `results`, which must have its types. `rule` is named if they do not.
  void commit(const Values& results, std::string_view rule);

 private:
  Node& root_;
  Node* previous_;
  size_t firstNewValue_;
  Builder builder_;
  bool isCommitted_ = false;
};

bool touchesQuantized(const Node& node);

}  // namespace ferry
