// A model between the emitter and the file: MindSpore Lite's primitives over one model-wide list of tensors.
#pragma once

#include "formats/encodings/flatbuffer/streamed_builder.h"
#include "formats/kit/emitter.h"
#include "schema/mindspore_generated.h"

namespace ferry::mindspore {

using TensorIndex = uint32_t;
using TensorIndices = std::vector<TensorIndex>;

struct ProgramTensor {
  std::string name;
  Type type;  // the runtime infers shapes afresh, so they may be left unknown
  std::optional<Constant> constant;
  bool isModelInput = false;
};

struct Primitive {
  Primitive(fb::Kind kind) : kind(kind) {}
  template <class Table>
  Primitive(fb::Kind kind, flatbuffers::Offset<Table> attributes) : kind(kind), attributes(attributes.o) {}

  fb::Kind kind;
  flatbuffers::uoffset_t attributes = 0;  // in the program's builder
};

struct Operation;

// Blocks use outer tensors freely.
struct Block {
  std::vector<Operation> operations;
  TensorIndices results;
};

// Two kinds have blocks, until `flatten` turns them into subgraphs:
//   Switch  its input is the condition, and its blocks are the branches
//   Call    a loop. Its inputs are the variables' first values and its outputs are the variables, also within its
//           blocks: the condition and the body.
struct Operation {
  Primitive primitive;
  TensorIndices inputs;
  TensorIndices outputs;
  std::string name;
  Origin origin;
  std::vector<Block> blocks;
};

struct Subgraph {
  TensorIndices inputs;
  TensorIndices outputs;
  std::vector<Operation> operations;
};

struct Program {
  TensorIndex add(ProgramTensor tensor) {
    tensors.push_back(std::move(tensor));
    return static_cast<TensorIndex>(tensors.size() - 1);
  }

  StreamedBuilder builder;
  std::vector<ProgramTensor> tensors;
  std::vector<Subgraph> subgraphs;
  TensorIndices outputs;
};

// Whether the operation sets its result's shape afresh each time that it runs. All others keep the shapes that they
// once inferred, until the shape of one of their inputs changes.
inline bool measuresData(const Operation& operation) {
  const fb::Kind kind = operation.primitive.kind;
  return kind == fb::Kind::NonMaxSuppression || (kind == fb::Kind::Where && operation.inputs.size() == 1);
}

// Fills in the program's subgraphs and outputs.
void flatten(Program& program, const TensorIndices& inputs, Block main);

// Weights that would take the file past 2 GB go to a second one.
Written serialise(Program& program, const Signature& signature, const std::string& fileName);

}  // namespace ferry::mindspore
