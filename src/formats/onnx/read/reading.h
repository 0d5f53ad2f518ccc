// What the respelling of one ONNX op works with, and the tables that list those respellings.
#pragma once

#include <map>

#include "base/error.h"
#include "formats/onnx/source_op.h"
#include "ops/formulas/expr.h"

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
  std::string warning;
};

class Reading {
 public:
  // `translation` is null when a Verbatim is taken apart after the import.
  Reading(Builder& b, const SourceOp& source, Values inputs, int variant, Notes& notes, const Translation* translation);

  // An input that must be there.
  Expr operator[](size_t index) const { return {b, optional(index)}; }
  Value* optional(size_t index) const { return index < inputs_.size() ? inputs_[index] : nullptr; }
  // Whether an input is there and is not the empty tensor that some exporters write in its place.
  bool has(size_t index) const;
  const Values& inputs() const { return inputs_; }
  Shape sizes(size_t index) const;
  // The same, for sizes that cannot be negative, and for one such.
  Shape counts(size_t index) const;
  Dim count(size_t index) const;
  // These refuse an input that is only known at run time, and name it as `what`.
  Ints constantInts(size_t index, std::string_view what) const;
  std::vector<double> constantReals(size_t index, std::string_view what) const;

  size_t outputCount() const { return source_.hasOutput.size(); }
  bool gives(size_t index) const { return index < outputCount() && source_.hasOutput[index]; }

  // Attributes. Without a fallback, a single value is required.
  bool has(std::string_view name) const { return source_.attributes.contains(name); }
  int64_t integer(std::string_view name, std::optional<int64_t> fallback = {}) const;
  bool flag(std::string_view name, bool fallback = false) const { return integer(name, fallback ? 1 : 0) != 0; }
  double real(std::string_view name, std::optional<double> fallback = {}) const;
  std::string string(std::string_view name, std::string_view fallback = "") const;
  Ints ints(std::string_view name, Ints fallback = {}) const;
  std::vector<double> reals(std::string_view name) const;
  std::vector<std::string> strings(std::string_view name) const;
  Constant tensor(std::string_view name) const;
  DType dtype(std::string_view name, std::optional<DType> fallback = {}) const;
  // The attribute "axis" as an index below `rank`.
  int64_t axis(int64_t rank, std::optional<int64_t> fallback = {}) const;
  // A list that was an attribute in older opsets and is an input in newer ones; nothing if it is neither.
  std::optional<Ints> intsOrInput(std::string_view name, size_t index) const;
  // The position of the attribute's value among `names`, the first of which is the default.
  template <class Enum>
  Enum choice(std::string_view name, std::initializer_list<std::string_view> names) const {
    return static_cast<Enum>(choose(name, names));
  }
  // Refuses a node that uses any of these inputs, or sets any of these attributes to other than 0.
  void refuseInputs(std::initializer_list<size_t> indices) const;
  void refuseFlags(std::initializer_list<std::string_view> names) const;

  // Translates the subgraph in an attribute.
  Values call(std::string_view name, Builder& builder, Values arguments) const;
  const Listing& listingOf(std::string_view name) const { return *body(name).listing; }

  // The same node with other inputs, for an op that wraps another.
  Reading with(Values inputs, int variant = 0) const;
  Reading inOpset(int64_t version) const;
  template <class Enum>
  Enum variant() const {
    return static_cast<Enum>(variant_);
  }
  void keep(Keep keep) const { notes_.keep = keep; }
  // Shown in the report, unless the node is kept.
  void warnIfRespelled(const std::string& message) const { notes_.warning = message; }

  Builder& b;
  int64_t opset;

 private:
  const AttributeProto* find(std::string_view name, bool isRequired = false) const;
  size_t choose(std::string_view name, std::initializer_list<std::string_view> names) const;
  const Body& body(std::string_view name) const;

  const SourceOp& source_;
  Values inputs_;
  Values captures_;
  int variant_;
  Notes& notes_;
  const Translation* translation_;
};

struct Respelling {
  using One = Expr (*)(const Reading&);
  using Several = Values (*)(const Reading&);

  // `variant` tells apart the ops that share a function.
  Respelling(std::string_view op, One one, int variant = 0) : op(op), one(one), variant(variant) {}
  Respelling(std::string_view op, Several several, int variant = 0) : op(op), several(several), variant(variant) {}
  Respelling(std::string_view op, One one, Keep keep) : op(op), one(one), keep(keep) {}
  Respelling(std::string_view op, Several several, Keep keep) : op(op), several(several), keep(keep) {}

  std::string_view op;  // "Conv", "com.microsoft.FusedConv"
  One one = nullptr;
  Several several = nullptr;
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
