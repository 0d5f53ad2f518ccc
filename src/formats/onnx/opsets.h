// The versions of ONNX's standard operator set.
#pragma once

#include <cstdint>
#include <string_view>

namespace ferry::onnx {

constexpr int64_t oldestWrittenOpset = 13;
constexpr int64_t newestOpset = 28;

// Whether a node of a standard op that was written for one opset means the same, and still runs, in another.
bool carriesOver(std::string_view op, bool hasAxesAttribute, int64_t from, int64_t to);

// The oldest version of the file format that can hold an opset.
int64_t irVersionFor(int64_t opset);

}  // namespace ferry::onnx
