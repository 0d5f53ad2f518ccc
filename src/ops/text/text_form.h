// A graph as text, for tests and debugging:
//
//   (x: float32[n,3,8,8], q: int8(0.5,-3)[4]) {
//     w = float32[4,3,3,3] random            seeded; or {1, 2, 3}; one number fills the tensor
//     y = Conv(x, w) strides=[2,2] dilations=[1,1] padBefore=[0,0] padAfter=[1,1] min=0
//     a, b = Split(y) axis=1 sizes=[1,3]
//     r = Reshape(b) shape=[n,48]            sizes may use + - * / (floor) and the inputs' symbols
//     s = Add(q, q) -> int8(1,0)             the quantization of the results
//     t = If(c) { return a } { return b }    blocks see the names outside them
//     i, u = While(i0, a) (i, v) { ... return more } (i, v) { ... return next, v }
//     return a, r
//   }
//
// Attributes that are left out have their defaults. Parsing goes through Builder, so it infers and folds.
#pragma once

#include "ir/graph.h"

namespace ferry {

std::unique_ptr<Graph> parseGraph(std::string_view source);

// Large constants show their type only, and subgraphs show their captures as inputs.
std::string printGraph(const Graph& graph);

}  // namespace ferry
