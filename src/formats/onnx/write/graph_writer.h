// Writes the nodes of a block into a GraphProto.
#pragma once

#include "formats/onnx/write/file_writer.h"

namespace ferry::onnx {

// The main graph's ends are declared by the caller, which also reserves their names.
void writeNodes(FileWriter& file, const Block& main);

// A tensor's type; one that the IR cannot name has none. Dynamic axes are named only if `namesAxes`.
void describe(ValueInfoProto& info, const std::string& name, const Type& type, bool namesAxes = false);

}  // namespace ferry::onnx
