// The part of writing a graph that is the same in every format: the walk, unique names, and sizes at run time.
#pragma once

#include <set>

#include "formats/format.h"

namespace ferry {

class SizeComputer;

// Hands out names that are unique within one file.
class UniqueNames {
 public:
  // For names that must be kept as they are, such as the model's inputs and outputs.
  void reserve(const std::string& name) { taken_.insert(name); }
  // `wanted`, or that with a number after it.
  std::string claim(const std::string& wanted);

 private:
  std::set<std::string> taken_;
  std::map<std::string, int> nextNumber_;
};

class GraphEmitter {
 public:
  GraphEmitter(Graph& graph, const Target& target, const Model& model);
  virtual ~GraphEmitter();

  // Puts an Identity before each output that is also an input, a constant or an earlier output, so that every output
  // is a tensor of its own and can have its own name. Call it before emitNodes.
  void separateOutputs();

  // Calls `emit` for each node in order. It never sees Sizes or ReadSizes, only the plain ops that compute them.
  // An Error that blames the model gets the node's name put in front.
  void emitNodes();

  // For use within `emit`, for an attribute that the format takes as a tensor: a vector, unless `shape` is given.
  // It is a constant if all sizes are static. If not, the nodes that compute it are emitted first, by further calls to
  // `emit`, so ask for it before starting on the node's own bytes.
  Value* sizes(const Shape& elements, DType dtype, std::optional<Ints> shape = {});
  // The same for a Reshape's new shape: one dynamic size becomes -1 where that is safe, which mostly leaves a constant.
  Value* newShape(const Shape& shape, DType dtype);

  // A name to offer UniqueNames: the source's where there is one.
  std::string nameFor(const Node& node) const;
  std::string nameFor(const Value& value) const;

  Graph& graph() const { return graph_; }

 protected:
  virtual void emit(const Node& node) = 0;

 private:
  Value* computeWith(SizeComputer& computer, const Shape& elements, DType dtype, const Ints& shape);

  Graph& graph_;
  const Target& target_;
  const Model& model_;
  std::unique_ptr<SizeComputer> sizeComputer_;
  Node* current_ = nullptr;
};

}  // namespace ferry
