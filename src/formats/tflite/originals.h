// What the reader leaves for the writer, so that a model crosses between TFLite and Circle with what the IR does not
// model.
#pragma once

#include <map>

#include "base/source.h"
#include "formats/tflite/dialect.h"

namespace ferry::tflite {

constexpr std::string_view family = "tflite";

// An options table with all that it points to, which works at any address that is a multiple of 8.
struct CopiedOptions {
  schema::BuiltinOptions type = schema::BuiltinOptions::NONE;
  Bytes bytes;
  size_t tablePosition = 0;
};

struct OriginalOperand {
  bool isInGraph;  // as the node's next input; otherwise it is left out, or is the constant below
  TensorType type;
  Ints shape;
  SourcePtr constant;  // of a type that the IR lacks
};

// Opaque::original
struct OriginalOp {
  Code code;
  std::string customCode;
  int version;
  CopiedOptions options;
  SourcePtr customOptions;
  std::vector<OriginalOperand> inputs;
  std::vector<TensorType> results;
};

struct ExecutionPlan {
  SourcePtr table;
  Ints structure;  // of the subgraph that it was made for
};

// Annotations::original
struct OriginalModel {
  bool keepsState = false;              // the states among the graphs' inputs are still variables
  bool quantizesSymmetrically = false;  // dynamic-range ops give their inputs no zero point
  // A signature's names for its ends are not those of their tensors. By signature key, name and whether an output.
  std::map<std::tuple<std::string, std::string, bool>, std::string> tensorNames;
  std::optional<ExecutionPlan> executionPlan;
};

}  // namespace ferry::tflite
