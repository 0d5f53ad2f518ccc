// A model as its file has it. A reader lists the tensors and nodes, and says how to respell each node; the importer
// then cuts, orders, fixes shapes and gathers problems in the same way for every format, and `inspect` shows the
// listing.
//
// So every node is translated with the final types of its inputs at hand, and only if an output depends on it.
#pragma once

#include "base/message.h"
#include "formats/import/node_attributes.h"
#include "formats/metadata.h"
#include "ir/builder.h"

namespace ferry {

class Importer;
struct ChatSetup;
struct ImportOptions;
struct Listing;

// An index into Listing::tensors.
using TensorId = int32_t;
constexpr TensorId absent = -1;  // an optional input or output that is left out

struct ListedTensor {
  std::string name;
  std::string alias;             // a second name that options may use
  std::optional<Type> declared;  // required of the model's inputs; elsewhere a hint, but for its quantization
  std::optional<Constant> constant;
  std::optional<Type> inferred;  // set by the importer

  // For `inspect`: the file's element type, such as "float16" or "string", if the tensor is listed in another.
  // With a complex type, floats have a last axis of two parts that the file's tensor lacks.
  std::string storedType;
  std::optional<Constant> folded;  // set by the importer, for the result of a node without inputs
};

// What a node's translation works with. If the node's results are declared quantized, `b` knows.
struct Translation {
  Builder& b;
  Importer& importer;
  const Values& inputs;  // null where absent
  const NodeAttributes& attributes;
  size_t outputCount;

  // Translates a nested listing, such as a branch, a loop body or a called function, in `builder`.
  Values call(Builder& builder, Listing& listing, const Values& arguments) const;
  const ImportOptions& options() const;
  // Shown in the report after the node's name.
  void warn(const Message& warning) const;
};

struct Wiring {
  std::vector<TensorId> inputs;
  std::vector<TensorId> outputs;
};

struct ListedNode {
  std::string name;  // if empty, the first output's is used
  std::string op;
  // Listings are closed: outer tensors that nested listings use are among their node's inputs, and among their own.
  std::vector<TensorId> inputs;
  std::vector<TensorId> outputs;
  // Gives a value for each output; one that nothing uses may be null or left off the end. It refuses with `invalid` or
  // `unsupported`, and may run several times. Empty for an op that the reader does not know.
  std::function<Values(const Translation&)> translate;
  std::function<NodeAttributes()> attributes;       // may be empty; `translate` must read or excuse each that is set
  std::vector<std::shared_ptr<Listing>> subgraphs;  // for `inspect`
  std::vector<std::string> origins;                 // where the file itself records which nodes this one came from
  std::optional<Wiring> storedWiring;               // for `inspect`: the file's own, if the reader has rewired the node
};

struct ListedEnd {
  std::string name;
  TensorId tensor;
};

// A tensor that keeps its value from one run to the next, in single assignment: nodes read `before` and make `after`.
struct ListedState {
  std::string name;
  TensorId before;
  TensorId after;
  Constant initial;
};

// Nodes may be in any order, and each tensor has at most one producer. The importer checks that, and every index.
struct Listing {
  TensorId add(ListedTensor tensor) {
    tensors.push_back(std::move(tensor));
    return static_cast<TensorId>(tensors.size() - 1);
  }

  std::string name;  // of the graph, or the key of the signature
  std::vector<ListedTensor> tensors;
  std::vector<ListedNode> nodes;
  std::vector<ListedEnd> inputs;
  std::vector<ListedEnd> outputs;
  std::vector<ListedState> states;
};

// What a file holds beside its graphs.
struct Annotations {
  // A writer of the same `family` reads `original` for what its reader left there.
  std::string family;
  std::shared_ptr<const void> original;
  std::vector<Metadata> metadata;
  std::set<EndChange> endChanges;  // that the options have made so far
  AttributeTexts details;          // for `inspect`
  std::vector<Message> warnings;
  // The format has float ops between Dequantize and Quantize where it means quantized ones.
  bool simulatesQuantization = false;
  std::shared_ptr<const ChatSetup> chat;  // of a language model
  // What a classifier's files say of its classes and its images. The user's options come first.
  std::vector<std::string> labels;
  PixelScale pixels;
};

struct ListedModel {
  std::vector<std::shared_ptr<Listing>> signatures;
  Annotations annotations;
};

}  // namespace ferry
