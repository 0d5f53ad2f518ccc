// What the respelling of one primitive works with. Each primitive means what the CPU runtime does with it.
#pragma once

#include "formats/encodings/flatbuffer/flatbuffer_file.h"
#include "formats/import/listing.h"
#include "ops/formulas/expr.h"
#include "schema/mindspore_generated.h"

namespace ferry::mindspore {

class Reading {
 public:
  Reading(const Translation& translation, const fb::MetaGraph& graph, const fb::Node& node);

  fb::Kind kind() const { return node_.primitive()->value_type(); }
  // `Table` must be the one that the schema gives this kind.
  template <class Table>
  const Table& attributes() const {
    return *static_cast<const Table*>(table());
  }

  // Weights that a float kernel reads come dequantized.
  const Values& inputs() const { return inputs_; }
  bool has(size_t slot) const { return slot < inputs_.size(); }
  Expr input(size_t slot = 0) const;
  Shape sizes(size_t slot) const;
  Dim size(size_t slot) const;
  // Of an input that must be a constant.
  Ints ints(size_t slot) const { return fixedSizes(sizes(slot)); }
  int64_t axisIn(size_t slot, int64_t rank) const { return resolveAxis(size(slot).value(), rank); }

  size_t outputCount() const { return itemsOf(node_.outputs()).size(); }
  fb::Format inputFormat() const;

  // The op on `operands`, then the activation, which is fused where the op has room for it.
  Expr activated(const Op& op, const Values& operands, fb::Function activation) const;

  Builder& b;

 private:
  const void* table() const;

  const fb::MetaGraph& graph_;
  const fb::Node& node_;
  Values inputs_;
};

// For functions without parameters.
Expr applyFunction(const Expr& x, fb::Function function);

struct Respelling {
  fb::Kind kind;
  Values (*read)(const Reading& r);
};

std::vector<Respelling> arithmeticRespellings();
std::vector<Respelling> imageRespellings();
std::vector<Respelling> layerRespellings();
std::vector<Respelling> movementRespellings();
std::vector<Respelling> selectionRespellings();

}  // namespace ferry::mindspore
