// What the respelling of one op works with. Each op means what the CPU runtime does with it.
//
// The file has no bools: a comparison gives int32. Nor does it say what format a tensor has. That is passed on from op
// to op, and so is worked out here as they are translated.
#pragma once

#include <map>

#include "formats/encodings/flatbuffer/flatbuffer_file.h"
#include "formats/import/node_context.h"
#include "ops/attributes/window.h"
#include "schema/mnn_generated.h"

namespace ferry::mnn {

// What is known of the tensors of the model or of a subgraph, by their ids.
struct Tags {
  std::vector<fb::Format> formats;
  std::map<TensorId, const fb::TensorScale*> scales;
};

struct Subgraph {
  std::shared_ptr<Listing> listing;
  std::shared_ptr<Tags> tags;
};

// An op in its graph. The weights in its own table follow its first operand.
struct Site {
  std::shared_ptr<const FlatbufferFile> file;
  const fb::Op* op;
  Wiring wiring;
  std::shared_ptr<Tags> tags;
  std::vector<Subgraph> callees;  // a branch's two sides, or a loop's body and then any condition
};

// Its attributes have their names in our schema. Half-precision constants come as float32.
class Reading : public NodeContext {
 public:
  Reading(const Translation& t, const Site& site, int variant);

  fb::Kind kind() const { return site.op->kind(); }
  fb::Format formatOf(size_t slot = 0) const;
  Layout layout() const { return formatOf() == fb::Format::NHWC ? Layout::ChannelsLast : Layout::ChannelsFirst; }
  // The results have the first operand's, unless these say otherwise.
  void giveFormat(fb::Format format) const;
  void giveFormat(size_t output, fb::Format format) const;

  const Translation& translation;
  const Site& site;
};

// With the harmless ones excused.
NodeAttributes attributesOf(const Site& site);

// From int32 to bool, which is true where it is not zero, or where it is positive.
Expr isNonZero(const Expr& x);
Expr isPositive(const Expr& x);

// For an op on images. The runtime takes one with three axes to have a width of 1.
template <Expr (*Read)(const Reading&)>
Expr onImage(const Reading& n) {
  if (n[0]->rank() == 4) return Read(n);
  if (n[0]->rank() != 3 || n.layout() != Layout::ChannelsFirst)
    unsupported("its input has ", n[0]->rank(), " axes, not four");
  Values operands = n.inputs();
  operands[0] = n[0].unsqueeze({3});
  return Read(n.with(operands)).squeeze({3});
}

struct Respelling {
  fb::Kind kind;
  Respeller<Reading> read;
  int variant = 0;
};

std::vector<Respelling> arithmeticRespellings();
std::vector<Respelling> controlRespellings();
std::vector<Respelling> convolutionRespellings();
std::vector<Respelling> imageRespellings();
std::vector<Respelling> layerRespellings();
std::vector<Respelling> movementRespellings();
std::vector<Respelling> selectionRespellings();

}  // namespace ferry::mnn
