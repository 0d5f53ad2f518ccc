// An IR node in ONNX's words: a small tree of calls over the node's operands, or the reason why there is none.
// The writer judges a node by this description and emits the same description, so the two cannot drift apart.
#pragma once

#include <variant>

#include "ir/graph.h"
#include "rewrite/target.h"

namespace ferry::onnx {

struct Call;

struct Attribute {
  std::string_view name;
  std::variant<int64_t, double, std::string, Ints, std::vector<double>, std::vector<std::string>> value;
};
using Attributes = std::vector<Attribute>;

// Sizes as an int64 tensor.
struct SizeList {
  Shape elements;
  bool isScalar = false;
};

struct CallResult {
  std::shared_ptr<const Call> call;
  size_t index = 0;
};

struct Term {
  Term() = default;  // an optional input that is left out
  Term(Value* value);
  Term(const Constant& constant) : dtype(constant.dtype()), content(constant) {}
  Term(SizeList sizes) : dtype(DType::Int64), content(std::move(sizes)) {}

  // The same result of a call, for an op that does not give the type of its first input.
  Term of(DType result) const;
  // Another result of the same call.
  Term result(size_t index, DType result) const;

  DType dtype = DType::Other;
  std::variant<std::monostate, Value*, Constant, SizeList, CallResult> content;
  std::string name;  // offered for a constant
};
using Terms = std::vector<Term>;

struct Call {
  std::string_view op;  // after its domain, if that is not the standard one
  Terms inputs;
  Attributes attributes;
};

Term call(std::string_view op, Terms inputs, Attributes attributes = {});
Term ints(const Ints& values);
Term scalar(double value, DType dtype);
Term cast(const Term& x, DType to);
Term reduced(std::string_view op, const Term& x, const Ints& axes, bool keepsAxes, int64_t opset);
// Constants and dequantized constants are rearranged as they are written, and a Transpose before this one cancels.
Term transposed(Value* x, const Ints& permutation);
// Also behind ops that only move it, past which ONNX Runtime carries the quantization.
bool isDequantizedAtRunTime(const Value* value);
Term dequantized(const Term& x, const Element& element);
Term quantized(const Term& x, const Element& element);

struct Spelling {
  Spelling(Refusal refusal) : refusal(std::move(refusal)) {}
  Spelling(Term result) : results{std::move(result)} {}
  Spelling(Terms results) : results(std::move(results)) {}

  Verdict refusal;
  Terms results;
};

struct Speller {
  const OpKind* kind;
  Spelling (*spell)(const Node& node, int64_t opset);
};

// One table for each file of this folder.
using Spellers = std::span<const Speller>;
Spellers elementwiseSpellers();
Spellers indexingSpellers();
Spellers layerSpellers();
Spellers movementSpellers();
Spellers spatialSpellers();

// The refusal of an op that ONNX lacks.
Refusal noSuchOp(const Node& node);
// The refusal of an attribute that needs a newer opset.
Refusal needsOpset(int64_t opset, Limit limit = Limit::Attribute);

}  // namespace ferry::onnx
