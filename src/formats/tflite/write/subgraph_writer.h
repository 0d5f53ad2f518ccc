// Writes the tensors and operators of one subgraph.
#pragma once

#include "formats/kit/emitter.h"
#include "formats/tflite/write/file_writer.h"

namespace ferry::tflite {

// An index into the subgraph's tensors.
enum class TensorIndex : int32_t { Absent = -1 };

// A value of the graph, or a tensor that only the file has. A null value is an input that is left out.
struct Operand {
  Operand(const Value* value) : value(value) {}
  Operand(TensorIndex index) : index(index) {}

  const Value* value = nullptr;
  TensorIndex index = TensorIndex::Absent;
};
using OperandList = std::vector<Operand>;

// All of an operator but its code and tensors.
struct Options {
  Options() = default;
  template <class Table>
  Options(Offset<Table> table, int version = 1)
      : type(schema::BuiltinOptionsTraits<Table>::enum_value), table(table.Union()), version(version) {}

  schema::BuiltinOptions type = schema::BuiltinOptions::NONE;
  Offset<void> table;
  int version = 1;  // the lowest that has these options
  std::string customCode;
  SourcePtr customOptions;
  OperandList intermediates;
};

struct TensorFields {
  std::optional<TensorType> type;  // in place of the element's own
  uint32_t buffer = 0;
  bool isVariable = false;
  Offset<schema::BlockwiseQuantization> blocks;
};

class SubgraphWriter : public GraphEmitter {
 public:
  SubgraphWriter(FileWriter& file, Graph& graph);

  // The tensor for one of the model's inputs or for any output, under exactly this name. Inputs come before the nodes
  // are emitted, and outputs after.
  TensorIndex input(const Value* value, const std::string& name);
  TensorIndex output(const Value* value, const std::string& name = {});
  // The tensors to hand to a branch or a loop.
  OperandList arguments(const Values& values);
  void reserveName(const std::string& name) { names_.reserve(name); }
  // Lets a tensor that exists stand for the value.
  void bind(const Value* value, TensorIndex index);
  bool isBound(const Value* value) const;
  TensorIndex tensorOf(const Operand& operand);

  TensorIndex temporary(const Type& type, const TensorFields& fields = {}, const std::string& name = {});
  TensorIndex constant(const Constant& constant, const std::string& name = {});
  // int32 operands.
  TensorIndex ints(const Ints& values);
  TensorIndex scalar(int64_t value);
  Value* ints(const Shape& values) { return sizes(values, DType::Int32); }
  // For kernels that also take 4-bit weights: these are packed, and all are rearranged to the kernel's order.
  TensorIndex weights(const Value* value, const Ints& permutation = {});

  void add(Code code, const OperandList& inputs, const OperandList& outputs, const Options& options = {});
  // The same for the node that is being emitted, whose outputs it has.
  void add(Code code, const OperandList& inputs, const Options& options = {});
  // The same for an operator that gives a tensor of the file alone.
  TensorIndex compute(const Type& result, Code code, const OperandList& inputs, const Options& options = {});

  // Whether a dynamic-range kernel is to give its float input a zero point, which is more precise.
  bool quantizesAsymmetrically(const Value* x, const Value* weights) const {
    return !x->isQuantized() && weights->isQuantized() && !file.original.quantizesSymmetrically;
  }

  // Gives its index in the file.
  int32_t finish(const OperandList& inputs, const OperandList& outputs, const std::string& name);

  FileWriter& file;
  StreamedBuilder& builder;

 protected:
  void emit(const Node& node) override;

 private:
  struct TensorEntry {
    Type type;
    TensorFields fields;
    std::string name;
    // onert finds dynamic sizes by itself, and fails on most tensors that have a -1. The model's inputs need theirs,
    // and so does the result of a SLICE, whose declared shape LiteRT would otherwise trust.
    bool showsDynamicAxes = false;
    bool isRead = false;
    bool isReshaped = false;
  };

  TensorEntry& entryOf(const Operand& operand) { return tensors_[static_cast<size_t>(tensorOf(operand))]; }
  Offset<schema::Tensor> tableOf(const TensorEntry& tensor);
  bool needsCopy(const Value* output);
  TensorIndex compactWeights(const Value* value, const Constant& weights);
  Offset<flatbuffers::Vector<int32_t>> indicesOf(const OperandList& operands);

  int32_t index_;
  const Node* node_ = nullptr;
  UniqueNames names_;
  std::vector<TensorIndex> tensorsOfValues_;
  std::vector<TensorEntry> tensors_;
  std::vector<Offset<schema::Operator>> operators_;
  std::vector<std::pair<WrittenOp, TensorIndex>> written_;  // with the tensor that names each
};

OperandList operandsOf(const Values& values);

// The size if every symbol in it is `axis`. Where the model cannot have such axes, it is `axis` too.
int64_t sizeWhenAxesAre(int64_t axis, const Dim& size);

// The fields that say the type of a value which only an op that passes through can make or take.
TensorFields foreignFieldsOf(const Value* value);

}  // namespace ferry::tflite
