// A model in its runtime's words, between the spellings and the serialiser: calls of the runtime's ops on terms.
#pragma once

#include <forward_list>

#include "base/unique_names.h"
#include "formats/kit/attributes.h"
#include "formats/model.h"
#include "rewrite/analysis/non_finite.h"

namespace ferry::kit {

struct Call;
struct Quirk;

// A tensor of the file. It is a constant, the result of a call, or else an input of a block or a variable.
struct Term {
  const Constant* constant() const { return value && value->constant() ? value->constant() : literal.get(); }
  const Element& element() const { return type.element; }
  DType dtype() const { return type.dtype(); }
  bool isQuantized() const { return element().isQuantized(); }
  const Shape& shape() const { return type.shape(); }
  int64_t rank() const { return type.rank(); }
  bool isEmpty() const;
  bool isMadeBy(std::string_view op) const;

  Type type;
  std::string name;                            // that of the model's input or output, or else a suggestion
  const Value* value = nullptr;                // of the graph, if it holds one
  std::unique_ptr<Constant> literal;           // a constant that the graph does not have
  std::shared_ptr<const BlockWeights> blocks;  // whose steps it holds
  const Call* maker = nullptr;
  Attributes attributes;       // for the serialiser
  bool holdsSizes = false;     // it spells an attribute of the node, such as a shape or an axis
  bool isEnd = false;          // it is an input or output of the model, or a result of a block
  bool isRead = false;         // by a call so far
  Term* substitute = nullptr;  // what a cure has made of it, for later calls to use too
  size_t id = 0;               // counts up within the program
};

// Null stands for an optional operand that is left out.
using Terms = std::vector<Term*>;

// A graph or subgraph. Its calls may use the terms of the blocks around it, if the format allows that.
struct Block {
  Terms inputs;
  std::vector<Call*> calls;
  Terms outputs;
};

struct Call {
  Term& input(size_t slot = 0) const { return *inputs.at(slot); }
  Term& output() const { return *outputs.at(0); }
  int64_t integer(std::string_view attribute) const { return integerIn(attributes, attribute); }
  // It must be there.
  const Attribute::Content& attribute(std::string_view name) const;
  bool anyInput(bool (*holds)(const Term&)) const;
  bool anyTerm(bool (*holds)(const Term&)) const;
  // The attributes of the node that it spells; null for a node of another op.
  template <OpStruct T>
  const T* spells() const {
    return node ? node->as<T>() : nullptr;
  }

  std::string_view op;
  Terms inputs;
  Terms outputs;
  Attributes attributes;
  std::vector<Block> blocks;
  const Node* node = nullptr;  // null at the ends of the model
  std::string name;            // of the input or output that it stands for: see Quirk
  int depth = 0;               // the number of blocks around its own
  bool isKept = false;         // it is the source's own node, which only the serialiser understands
  bool hasEffect = false;      // so it stays even if nothing reads its results
  bool computesSizes = false;
  NonFinite meets;  // in its node's operands or results, by the model's own doing
  std::vector<const Quirk*> cured;
};

class Program {
 public:
  Term* addTerm(Type type);
  Term* addConstant(Constant constant, Attributes attributes = {});
  // With a new term for each of `results`.
  Call* addCall(std::string_view op, Terms inputs, const Types& results, Attributes attributes = {});
  size_t termCount() const { return termCount_; }

  // Every call of the blocks, and of those within them.
  std::vector<const Call*> calls() const;
  void dropUnusedCalls();

  std::vector<Block> blocks;  // one for each signature, unless the writer arranges them otherwise

 private:
  std::forward_list<Term> terms_;
  std::forward_list<Call> calls_;
  size_t termCount_ = 0;
};

Origin originOf(const Call& call);

// Unique names for calls and terms, which are the source's where it has one.
class Namer : public UniqueNames {
 public:
  explicit Namer(const Model& model) : model_(model) {}

  using UniqueNames::claim;
  std::string claim(const Call& call) { return claim(nameOf(call)); }
  // The model's inputs and outputs get exactly their own names, so reserve those first.
  std::string claim(const Term& term);

 private:
  std::string nameOf(const Call& call) const;

  const Model& model_;
};

}  // namespace ferry::kit
