// How each op of the IR is written. `choose` picks the operator, or names the limit of its options that the node
// breaks; the runtime's table then judges types and ranks.
#pragma once

#include <expected>

#include "formats/tflite/write/subgraph_writer.h"

namespace ferry::tflite {

using Choice = std::expected<Code, Refusal>;

struct Spelling {
  const OpKind* op;
  Choice (*choose)(const Node& node);
  void (*emit)(SubgraphWriter& out, Code code, const Node& node);
};

// Null for an op that has none.
const Spelling* spellingOf(const Op& op);

std::span<const Spelling> elementwiseSpellings();
std::span<const Spelling> movementSpellings();
std::span<const Spelling> sliceSpellings();
std::span<const Spelling> reductionSpellings();
std::span<const Spelling> weightedSpellings();
std::span<const Spelling> imageSpellings();
std::span<const Spelling> controlSpellings();
std::span<const Spelling> streamingSpellings();

// `lack` follows "LiteRT has no ".
std::unexpected<Refusal> lacks(Limit limit, std::string_view lack);
std::unexpected<Refusal> lacksRank(int64_t least, int64_t most, std::string_view lack);
std::unexpected<Refusal> lacksIndexType(DType substitute = DType::Int32);

template <Code Only>
Choice always(const Node& /*node*/) {
  return Only;
}

// From one of the tables in op_codes.h.
template <class Table, class Meaning>
Choice codeAmong(const Table& table, const Meaning& wanted, const Node& node) {
  for (const auto& [code, meaning] : table)
    if (meaning == wanted) return code;
  return lacks(Limit::Op, node.op().label());
}

// For an operator that takes the node's inputs as they are, and no options.
void emitPlain(SubgraphWriter& out, Code code, const Node& node);
// For any node that copies its input's bytes.
void emitReshape(SubgraphWriter& out, Code code, const Node& node);

bool hasConstantBounds(const Node& slice);

// The choice, unless the node's activation cannot be fused.
Choice withFusedActivation(Code code, const Node& node);
schema::Activation fusedActivationOf(const Node& node);

// Nothing unless the op runs on an image with its channels last and from 2 to `mostSpatialAxes` other axes.
Verdict judgeImage(Layout layout, const Node& node, int64_t mostSpatialAxes = 2);
// The mode that gives the node's windows, if one does.
std::optional<schema::Padding> paddingOf(const Window& window, const Ints& kernel, const Node& node);

inline int versionIf(bool holds, int version) { return holds ? version : 1; }
inline int32_t narrow(int64_t value) { return static_cast<int32_t>(value); }

}  // namespace ferry::tflite
