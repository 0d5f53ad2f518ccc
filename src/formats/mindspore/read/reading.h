// What the respelling of one primitive works with. Each primitive means what the CPU runtime does with it.
#pragma once

#include "formats/encodings/flatbuffer/flatbuffer_file.h"
#include "formats/import/node_context.h"
#include "schema/mindspore_generated.h"

namespace ferry::mindspore {

// Its attributes have their names in our schema. Weights that a float kernel reads come dequantized.
class Reading : public NodeContext {
 public:
  Reading(const Translation& t, const fb::MetaGraph& graph, const fb::Node& node, int variant);

  fb::Kind kind() const { return node_.primitive()->value_type(); }
  fb::Format inputFormat() const;

  // The op on `operands`, then the node's activation, which is fused where the op has room for it.
  Expr activated(const Op& op, const Values& operands) const;

 private:
  const fb::MetaGraph& graph_;
  const fb::Node& node_;
};

// With the harmless ones excused.
NodeAttributes attributesOf(const FlatbufferFile& file, const fb::Node& node);

// For functions without parameters.
Expr applyFunction(const Expr& x, fb::Function function);

struct Respelling {
  fb::Kind kind;
  Respeller<Reading> read;
  int variant = 0;
};

std::vector<Respelling> arithmeticRespellings();
std::vector<Respelling> imageRespellings();
std::vector<Respelling> layerRespellings();
std::vector<Respelling> movementRespellings();
std::vector<Respelling> selectionRespellings();

}  // namespace ferry::mindspore
