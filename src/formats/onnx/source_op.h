// A node of the source file, and the two ways in which it can reach an ONNX output unchanged.
#pragma once

#include <map>

#include "formats/import/listing.h"

namespace ferry::onnx {

struct File;
class AttributeProto;
class NodeProto;

constexpr std::string_view family = "onnx";

// A subgraph, or the body of the function that a node calls.
struct Body {
  std::shared_ptr<Listing> listing;
  size_t firstCapture = 0;  // among the node's captures
  size_t captureCount = 0;
};

struct SourceOp {
  std::shared_ptr<const File> file;
  const NodeProto* proto = nullptr;
  std::string op;                                                        // with any domain in front
  int64_t opset = 0;                                                     // of its domain
  std::map<std::string, const AttributeProto*, std::less<>> attributes;  // references to a caller's are resolved
  std::vector<bool> hasInput;
  std::vector<bool> hasOutput;
  std::vector<std::string> captures;  // the outer tensors that its subgraphs use, which follow its own inputs
  std::map<std::string, Body, std::less<>> bodies;
  bool isInFunction = false;
  Types declaredResults;  // unranked and of type Other where the file does not say
};

// A node that we can respell, but only as something longer or larger. The ONNX writer emits the original if its opset
// allows. Its operands are the inputs that are present. A node that we cannot respell is an Opaque whose `original` is
// the SourceOp.
struct Verbatim {
  static constexpr std::string_view name = "Verbatim";
  static constexpr bool seesQuantization = true;
  std::shared_ptr<const SourceOp> source;
  std::string identity;  // the op and its attributes, so that only true duplicates compare equal
  Types results;

  std::string_view label() const { return source->op; }
  void fields(Fields& field) { field("identity", identity); }
  Types infer(Operands /*operands*/) const { return results; }
  Values decompose(Builder& b, const Values& operands) const;
};

}  // namespace ferry::onnx
