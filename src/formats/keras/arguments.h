// Python's values as a config spells them: a layer's settings, and the arguments of its calls with the tensors in them.
#pragma once

#include "formats/encodings/json/json.h"
#include "formats/import/node_attributes.h"
#include "ir/type.h"

namespace ferry::keras {

using json::Json;

// One result of one call of a layer.
struct TensorReference {
  std::string layer;
  int64_t call = 0;
  int64_t output = 0;
};

struct Argument {
  // A dictionary is a list whose items have names, by which they are sorted. A slice has start, stop and step.
  enum Kind : uint8_t { None, Literal, Tensor, List, Slice, Ellipsis, Object };

  // Those that are not lists, in order.
  std::vector<const Argument*> leaves() const;
  std::vector<Argument*> tensors();

  Kind kind = None;
  std::string name;
  const Json* json = nullptr;  // of a literal or an object
  std::vector<Argument> items;
  std::optional<DType> dtype;  // of an array that states one
  TensorReference reference;
  // Where a listed node has this tensor and its mask among its inputs.
  size_t operand = 0;
  std::optional<size_t> maskOperand;
};

// Positional arguments have no name, and come first.
using Arguments = std::vector<Argument>;

Argument parseSetting(const Json& value);
// An item of `inbound_nodes`.
Arguments parseCall(const Json& call);
// `input_layers` or `output_layers`.
Argument parseEnds(const Json& ends);

NodeAttributes attributesOf(const Arguments& arguments);

}  // namespace ferry::keras
