// What a real runtime accepts. A target never rewrites: it names the limit that a node breaks, and the legaliser picks
// the shared rules that address it.
#pragma once

#include "base/message.h"
#include "ir/graph.h"
#include "ops/attributes/window.h"

namespace ferry {

enum class Limit : uint8_t {
  Op,              // no such op at all
  ElementType,     // not for this element type; `substitute` is one that would do
  IndexType,       // the indices, or an index result, must be of type `substitute`
  Quantization,    // not with these quantized types
  Rank,            // the rank must be from `minRank` to `maxRank`
  Layout,          // the channels must be as in `layout`; for a Resize, the resized axes must be the spatial ones
  Axis,            // the op must act on the last axis alone, or otherwise on fewer or other axes
  Broadcast,       // the operands must have equal shapes (a MatMul's: equal batch axes)
  Activation,      // not this fused activation
  Padding,         // only no padding, or what `same` gives
  Groups,          // not this grouping of channels
  Dilation,        // no dilation, or none with strides
  MissingOperand,  // an optional operand, such as a bias, must be there
  ExtraOperand,    // an optional operand must not be there
  NotConstant,     // an operand must be a constant
  DynamicShape,    // not with these dynamic sizes
  EmptyTensor,     // no tensor without elements
  NegativeIndex,   // indices must not wrap
  Attribute,       // some other attribute, which only this op's own rules can address
  Any,             // never a target's answer: a rule for this is a last resort, whatever the limit
};

// What becomes of a node that no rule can bring within a limit.
enum class Severity : uint8_t {
  Required,  // the model is refused
  Device,    // it leaves the accelerator, and the user is warned
  Slow,      // it stays
};

inline bool isGraver(Severity a, Severity b) { return a != b && (a == Severity::Required || b == Severity::Slow); }

struct Refusal {
  Limit limit;
  Message reason;  // for the user, after the op's name: "TFLite has no 3-D pooling"
  DType substitute = DType::Float32;
  int64_t minRank = 0;
  int64_t maxRank = maximumRank;
  Layout layout = Layout::ChannelsLast;
  Severity severity = Severity::Required;
};

// Nothing means accepted.
using Verdict = std::optional<Refusal>;

class Target {
 public:
  virtual ~Target() = default;

  // Gives the gravest limit that the node breaks. Judges the node alone, never its subgraphs, and is never asked about
  // Sizes or ReadSizes. It is called often, also on trial nodes that have no users yet. An Error that blames the model
  // counts as a refusal.
  virtual Verdict judge(const Node& node) const = 0;

  // The integer type in which sizes are computed at run time.
  virtual DType sizeType() const { return DType::Int32; }

  // Whether the runtime itself turns a float op between Dequantize and Quantize into an integer one.
  virtual bool fusesQuantization() const { return false; }

  // Whether the file would hold this node's weights in their blocks, rather than as the floats that those stand for.
  virtual bool keepsBlocks(const Node& /*node*/) const { return false; }

  // `judge`, with the promises above kept.
  Verdict verdictOn(const Node& node) const;
};

}  // namespace ferry
