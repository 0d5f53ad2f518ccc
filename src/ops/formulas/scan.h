// A body that runs once for each index, carries states along and leaves rows behind.
#pragma once

#include "ops/formulas/expr.h"

namespace ferry {

struct Scan {
  Dim steps;
  bool isReversed = false;
  int64_t mostUnrolled = 0;  // more steps than this, or a dynamic number, make a loop
  Types rows;                // of what each step leaves; the first axis has size 1
};

// Gets the index as an int32 scalar. Gives the next states, then the rows.
using ScanBody = std::function<Values(Builder&, Value* index, const Values& states)>;

// Gives the last states, then the rows joined along their first axis in the order of their indices.
Values addScan(Builder& b, const Scan& scan, const Values& states, const ScanBody& body);

// A loop that tests its condition after each pass, and so always makes one. Its first variable holds the outcome.
Values addDoWhile(Builder& b, const Values& initial, const Builder::Condition& condition, const Builder::Body& body);

// One index of the first axis, which stays with size 1.
Expr rowAt(Builder& b, Value* x, Value* index);

}  // namespace ferry
