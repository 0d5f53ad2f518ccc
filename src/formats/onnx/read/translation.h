// Chooses what a listed node becomes: its respelling, the body of its function, or, on the way to another ONNX file,
// the node itself.
#pragma once

#include <functional>

#include "formats/onnx/source_op.h"

namespace ferry::onnx {

// The name under which a function's body is among SourceOp::bodies.
constexpr std::string_view functionBody = "";

// Empty for an op that we neither know nor may keep.
std::function<Values(const Translation&)> translatorFor(const std::shared_ptr<const SourceOp>& source, bool mayKeep);

}  // namespace ferry::onnx
