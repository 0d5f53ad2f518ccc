// What a spelling works with: it says one node in calls of the runtime, or names the limit that keeps it from that.
//
//   Spelled leakyRelu(Speller& out, const Node& node) {
//     return out.call("LeakyRelu", {out.input()}, {{"alpha", node.as<LeakyRelu>()->slope}});
//   }
//
// The same function serves the legaliser's trials and the file, so the calls that are judged are those that are
// written. A spelling need not check what the runtime's tables say: types, ranks and quirks.
#pragma once

#include <functional>

#include "formats/kit/runtime.h"
#include "passes/sizes.h"

namespace ferry {
class Writer;
}  // namespace ferry

namespace ferry::kit {

// A term for each of the node's results. One that exists already stands for that result too.
struct Spelled {
  Spelled(Refusal refusal) : refusal(std::move(refusal)) {}
  Spelled(Term* result) : results{result} {}
  Spelled(Terms results) : results(std::move(results)) {}

  Verdict refusal;
  Terms results;
};

struct Spelling {
  const OpKind* op;
  Spelled (*spell)(Speller& out, const Node& node);
};

// Thrown for a node that turns out to have no spelling once its graph is being written.
struct Unspellable {
  Problem problem;
};

class Speller {
 public:
  // Adds to `block`. Without `legaliseSizes` it only makes trials, for which sizes and subgraphs are not worked out.
  Speller(const Writer& writer, Program& program, Block& block, const LegaliseSizes* legaliseSizes)
      : writer_(writer), program_(program), block_(&block), legaliseSizes_(legaliseSizes) {}

  int64_t version() const;
  const Annotations& source() const;

  // Null gives null, and so does an input that the node lacks.
  Term* of(const Value* value);
  Terms of(const Values& values);
  Term* input(size_t slot = 0) { return slot < node_->inputs().size() ? of(node_->input(slot)) : nullptr; }
  Terms inputs() { return of(node_->inputs()); }

  Term* constant(Constant constant, const std::string& name = {});
  Term* scalar(double number, DType dtype);
  // For an attribute that the format takes as a tensor, in the target's type for sizes. Without a shape, a vector.
  // Dynamic sizes are computed at run time.
  Term* sizes(const Shape& elements, std::optional<Ints> shape = {});
  Term* ints(const Ints& elements) { return sizes(shapeOf(elements)); }
  Term* size(const Dim& element) { return sizes({element}, Ints()); }
  // For a reshape: one dynamic size becomes -1 where that is safe, which mostly leaves a constant.
  Term* newShape(const Shape& shape);
  // Terms that no call makes.
  Terms variables(const Types& types);

  // The result has the first input's element and an open shape, unless it is given a type or becomes the node's.
  Term* call(std::string_view op, Terms inputs, Attributes attributes = {});
  Term* call(const Type& result, std::string_view op, Terms inputs, Attributes attributes = {});
  Call& add(const Types& results, std::string_view op, Terms inputs, Attributes attributes = {});
  // For a call that has the node's results.
  Call& addWhole(std::string_view op, Terms inputs, Attributes attributes = {});
  // For a cure: the same call on other inputs.
  Terms again(const Call& call, Terms inputs);

  // Spells a graph's nodes into this block, and gives its outputs.
  Terms inlined(Graph& graph, const Terms& arguments);
  // A nested block, whose outputs `fill` gives.
  Block block(Terms inputs, const std::function<Terms(Speller&)>& fill);
  Block block(Graph& graph, const Terms& inputs);

  // Spells one node and cures its calls, unless its spelling refuses it.
  Verdict spell(const Node& node);
  // Spells a signature, with its states as the writer keeps them.
  void spell(const Signature& signature);

 private:
  struct Frame;

  Term*& termOf(const Value& value);
  void emit(Node& node);
  Value* compute(Node& user, const Shape& elements, DType dtype, const Ints& shape);
  void commitPending(const Quirk* cured = nullptr);
  void commit(Call& call);
  Term* curedEnd(std::string_view kind, Term* term, const std::string& name);

  const Writer& writer_;
  Program& program_;
  Block* block_;
  const LegaliseSizes* legaliseSizes_;
  Frame* frame_ = nullptr;  // of the graph that is being spelled; null in a trial
  const Node* node_ = nullptr;
  int depth_ = 0;
  bool computesSizes_ = false;
  std::vector<Call*> pending_;
  std::vector<std::pair<Term*, Shape>> uncomputed_;
};

// For a cure: the same call with another first input.
Terms withFirst(Speller& out, const Call& call, Term* first);

// A quirk of the inputs for which `Applies` holds, which is cured by passing those through `Change`.
template <bool (*Applies)(const Term&), Term* (*Change)(Speller&, Term*)>
constexpr Quirk ofInputs(std::string_view ops, std::string_view fault, std::string_view seen) {
  const Cure cure = [](Speller& out, const Call& call) {
    Terms inputs = call.inputs;
    for (Term*& input : inputs)
      if (input && Applies(*input)) input = Change(out, input);
    return out.again(call, inputs);
  };
  return {ops, [](const Call& call) { return call.anyInput(Applies); }, cure, fault, seen};
}

// The call by which the tables judge an end.
Call endCall(std::string_view kind, Term* term, const std::string& name);

}  // namespace ferry::kit
