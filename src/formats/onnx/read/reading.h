// What the respelling of one ONNX op works with, and the tables that list those respellings.
#pragma once

#include <map>

#include "formats/import/node_context.h"
#include "formats/onnx/source_op.h"

namespace ferry::onnx {

// Whether an ONNX output holds the original node or its respelling.
enum class Keep : uint8_t {
  IfShorter,  // the original, where the respelling takes several nodes
  Never,      // the parts fold into their neighbours
  Always,     // the respelling expands compressed weights
};

// What a respelling says of itself.
struct Notes {
  Keep keep = Keep::IfShorter;
  std::string obstacle;  // to any output but the original node
};

class Reading : public NodeContext {
 public:
  // `translation` is null when a Verbatim is taken apart after the import.
  Reading(Builder& b, const SourceOp& source, const Values& inputs, const NodeAttributes& attributes, int variant,
          Notes& notes, const Translation* translation);

  bool gives(size_t output) const { return output < outputCount && source_.hasOutput[output]; }

  Constant tensor(std::string_view name) const;
  DType dtype(std::string_view name, std::optional<DType> fallback = {}) const;

  // Translates the subgraph in an attribute.
  Values call(std::string_view name, Builder& builder, Values arguments) const;
  const Listing& listingOf(std::string_view name) const { return *body(name).listing; }

  void keep(Keep keep) const { notes_.keep = keep; }
  // For a respelling that has the right types but not the right numbers.
  void refuseUnlessKept(const std::string& reason) const { notes_.obstacle = reason; }

  int64_t opset;

 private:
  const Body& body(std::string_view name) const;

  const SourceOp& source_;
  Values captures_;
  Notes& notes_;
  const Translation* translation_;
};

struct Respelling {
  Respelling(std::string_view op, Respeller<Reading> read, int variant = 0) : op(op), read(read), variant(variant) {}
  Respelling(std::string_view op, Respeller<Reading> read, Keep keep) : op(op), read(read), keep(keep) {}

  std::string_view op;  // "Conv", "com.microsoft.FusedConv"
  Respeller<Reading> read;
  int variant = 0;
  Keep keep = Keep::IfShorter;
};

// One table for each file of this folder.
using Respellings = std::span<const Respelling>;
Respellings attentionRespellings();
Respellings blockwiseRespellings();
Respellings controlFlowRespellings();
Respellings convolutionRespellings();
Respellings elementwiseRespellings();
Respellings fusedRespellings();
Respellings generatorRespellings();
Respellings indexingRespellings();
Respellings integerRespellings();
Respellings linearRespellings();
Respellings movementRespellings();
Respellings normalizationRespellings();
Respellings poolingRespellings();
Respellings quantizationRespellings();
Respellings recurrentRespellings();
Respellings reductionRespellings();
Respellings samplingRespellings();
Respellings sequenceRespellings();
Respellings signalRespellings();

const std::map<std::string_view, const Respelling*>& allRespellings();

// The first result of another op on this node's attributes and the given inputs.
Expr respellAs(std::string_view op, const Reading& n, const Values& inputs);

}  // namespace ferry::onnx
