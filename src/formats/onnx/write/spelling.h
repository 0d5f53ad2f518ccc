// What ONNX, as ONNX Runtime runs it, makes of a node.
#pragma once

#include "formats/onnx/write/term.h"

namespace ferry::onnx {

struct SourceOp;

// The source node behind a Verbatim or an ONNX Opaque; otherwise null.
const SourceOp* keptSourceOf(const Node& node);

// An If, a While and a kept node have no results here: the graph's writer emits those itself.
Spelling spell(const Node& node, int64_t opset);

}  // namespace ferry::onnx
