// A program's tensors are variables: in-place ops change them, and with them every view of the same memory. A listing
// is in single assignment. So a write gives the variable a new tensor, and is carried up to each base that it is a view
// of; a view whose base has changed is taken again when it is next read.
//
//   row = select(y, 0, 1)        row = select(y, 0, 1)
//   relu_(row)              =>   row@1 = relu(row)
//   return y                     y@1 = y with row@1 written through that select
//                                return y@1
//
// The importer skips those of the added nodes that no output needs.
#pragma once

#include <deque>

#include "formats/pytorch/call.h"

namespace ferry::pytorch {

struct Variable {
  TensorId tensor;  // its value, as of `writesSeen`

  // For one that may be a view: result number `result` of the listing's node number `node`.
  Variable* base = nullptr;
  std::shared_ptr<const Call> view;
  size_t node = 0;
  size_t result = 0;
  size_t baseOperand = 0;
  TensorId baseTensor = absent;  // what the base held when `tensor` was taken from it
  int64_t writesSeen = 0;
};

class Variables {
 public:
  explicit Variables(Listing& listing) : listing_(listing) {}

  Variable* add(TensorId tensor) { return &variables_.emplace_back(tensor); }
  // For a result of the listing's last node. `operands` are the call's.
  Variable* addResult(const std::shared_ptr<const Call>& call, const std::vector<Variable*>& operands, size_t result);

  TensorId read(Variable& variable);
  void write(Variable& variable, TensorId tensor);
  // A tensor for the variable's next value.
  TensorId nextOf(const Variable& variable);

 private:
  ListedNode viewOfCurrentBase(const Variable& variable) const;
  void add(ListedNode node);

  Listing& listing_;
  std::deque<Variable> variables_;
  int64_t writes_ = 0;
  int64_t addedNodes_ = 0;
};

// Whether two tensors, by their TensorMeta, go through the same places of a storage in the same order.
bool walkMemoryAlike(const Json& a, const Json& b);

}  // namespace ferry::pytorch
