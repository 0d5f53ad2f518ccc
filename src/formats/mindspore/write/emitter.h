// Turns the nodes of one graph into a block of primitives.
#pragma once

#include <map>
#include <set>

#include "formats/mindspore/write/program.h"

namespace ferry::mindspore {

// The runtime has one floating-point type. Values of the others are held in it.
Element storedAs(const Element& element);

// Whether sizes in the node's attributes are elements of a tensor, rather than the sizes of one.
bool readsSizesFromData(const Node& node);

class Emitter final : public GraphEmitter {
 public:
  Emitter(Program& program, Graph& graph, const Target& target, const Model& model, const TensorIndices& inputs);

  // Each result is the tensor of an operation of its own.
  Block emitMain();
  // `results` are the types of the values that the subgraph's outputs become.
  Block emitNested(Graph& subgraph, const TensorIndices& inputs, const Types& results);

  flatbuffers::FlatBufferBuilder& out() const { return program_.builder; }
  flatbuffers::Offset<flatbuffers::Vector<int64_t>> list(const Ints& values) const {
    return out().CreateVector(values);
  }

  TensorIndex tensor(Value* value);
  TensorIndices tensors(const Values& values);
  // An operand that the kernel repacks, in the order of axes given. Half-precision weights stay as they are.
  TensorIndex weights(const Node& node, size_t slot, const Ints& order = {});
  TensorIndex constant(const Constant& constant, const std::string& name = "constant");
  // For an operand that decides a shape: int32, computed at run time where it is dynamic.
  TensorIndex sizeTensor(const Shape& elements, std::optional<Ints> shape = {});

  // The result's type is that of the first input unless given, until it is bound to one of the node's results.
  TensorIndex add(Primitive primitive, const TensorIndices& inputs, std::optional<Element> result = {});
  TensorIndices addAll(Primitive primitive, const TensorIndices& inputs, const Types& results);
  TensorIndices addControl(Operation operation);
  TensorIndices newTensors(const Types& types);

  // A copy of int32 sizes that makes the ops which read it infer their shapes again whenever it changes.
  TensorIndex watched(TensorIndex sizes, const Shape& shape);
  // A value as the argument for a variable or a result of the type given.
  TensorIndex handedOver(Value* value, const Type& receiver);
  TensorIndex reshape(TensorIndex x, const Shape& shape);
  TensorIndex transpose(TensorIndex x, const Shape& shape, const Ints& permutation);
  // The scatter kernels write into their input, whoever else reads it.
  TensorIndex scatter(fb::Kind kind, TensorIndex x, TensorIndex indices, TensorIndex updates);
  TensorIndex cast(TensorIndex x, DType to);
  TensorIndex squeeze(TensorIndex x, const Ints& axes);
  TensorIndex unsqueeze(TensorIndex x, const Ints& axes);

 private:
  struct PackedWeights {
    const Node* user;
    size_t slot;
    TensorIndex tensor;
  };

  void emit(const Node& node) override;
  void bind(const Value* value, TensorIndex tensor);

  TensorIndex computed(const Constant& constant);

  TensorIndex detached(TensorIndex x);
  TensorIndex emptyTensor(const Constant& empty);
  TensorIndex shapeOperand(Value* sizes);

  Program& program_;
  const Target& target_;
  const Model& model_;
  Block block_;
  const Node* node_ = nullptr;
  std::map<size_t, TensorIndex> tensors_;  // by value
  std::multimap<size_t, PackedWeights> packed_;
  std::map<Ints, TensorIndex> sizeVectors_;
  std::map<size_t, TensorIndex> watched_;  // by value
  std::set<TensorIndex> squareTransposes_;
  int64_t imageOpsAhead_ = 0;
};

}  // namespace ferry::mindspore
