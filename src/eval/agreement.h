// How well an output agrees with what was expected. An output often joins unlike parts, such as a detector's boxes and
// its scores. Each part is judged against its own size, or the large one would hide the other.
#pragma once

#include "eval/distance.h"
#include "eval/interpreter.h"

namespace ferry {

struct ExpectedOutput {
  Tensor tensor;
  std::vector<const Value*> parts;  // empty if it is all of a kind; a part is null unless it is a Concat's operand
  Tensor partOfElement;             // uint8 indices into `parts`
};

// Runs a graph whose outputs others will be held to.
std::vector<ExpectedOutput> runReference(Interpreter& interpreter, const Graph& graph, std::vector<Tensor> inputs,
                                         const Interpreter::Around& around);

struct PartError {
  double error = 0;
  const Value* part = nullptr;
};

// The error of the worst part. `actual` has the expected tensor's order of elements.
PartError errorOf(const Tensor& actual, const ExpectedOutput& expected, Measure measure);

// The share of rows whose largest element is in the same place. Nothing unless the output is one row of scores, or a
// list of rows.
std::optional<double> topAgreement(const Tensor& actual, const ExpectedOutput& expected);

}  // namespace ferry
