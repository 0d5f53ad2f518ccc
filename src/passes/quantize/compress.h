// Makes weights smaller without calibration. Activations stay float.
#pragma once

#include "passes/quantize/quantize.h"

namespace ferry {

struct CompressionRequest {
  enum Form : uint8_t {
    Exact,    // behind a Dequantize, in a small type that changes no number, where there is one
    Float16,  // behind a Dequantize
    Int8,     // the same, with a scale for each output channel
    Dynamic,  // int8 that feeds its layer directly, whose kernel rounds the input as it runs
    Int4,     // in blocks; the sensitive layers, and those that cannot take blocks, as Dynamic
  };

  Form form;
  NodeFilter staysFloat;
  int64_t blockSize = 32;  // the smallest that XNNPACK takes
};

// Covers subgraphs. Weights that several nodes or graphs use get one form for all. Gives the number of weights that
// have the form now. A target that has no such form is an error.
int64_t compressWeights(std::span<Graph* const> graphs, const Target& target, const CompressionRequest& request);

}  // namespace ferry
