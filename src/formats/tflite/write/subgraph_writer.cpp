#include "formats/tflite/write/subgraph_writer.h"

#include <algorithm>

#include "base/error.h"
#include "formats/kit/flatbuffer_table.h"
#include "formats/tflite/detection_options.h"
#include "formats/tflite/write/runtimes.h"
#include "formats/tflite/write/versions.h"
#include "ir/block_weights.h"
#include "ops/streaming.h"

namespace ferry::tflite {
namespace {

// The file gives a dynamic axis a size to start with. One that follows from the others spares a runtime surprises.
Ints initialSizes(const Shape& shape) {
  Ints sizes;
  for (const Dim& dim : shape) {
    const int64_t size = dim.isStatic() ? dim.value() : std::max<int64_t>(sizeWhenAxesAre(1, dim), 1);
    if (dim.isStatic() && size > INT32_MAX) unsupported("the shape ", shape, " has a size that exceeds int32");
    sizes.push_back(size > INT32_MAX ? 1 : size);
  }
  return sizes;
}

// The type of a value that only an op which passes through can make or take.
TensorType foreignTypeOf(const Value& value) {
  if (const OriginalOp* maker = originalOf(value.producer()))
    for (size_t slot = 0; slot < maker->results.size(); ++slot)
      if (value.producer()->output(slot) == &value) return maker->results[slot];
  for (const Use& use : value.uses()) {
    const OriginalOp* user = originalOf(use.node);
    size_t slot = 0;
    for (size_t i = 0; user && i < user->inputs.size(); ++i)
      if (user->inputs[i].isInGraph && slot++ == use.slot) return user->inputs[i].type;
  }
  return tensorTypeOf(value.dtype());
}

Code codeNamed(std::string_view op) {
  static const auto codes = [] {
    std::map<std::string_view, Code> all{{detectionOpName, Code::CUSTOM}};
    for (const Code code : schema::EnumValuesBuiltinOperator()) all[schema::EnumNameBuiltinOperator(code)] = code;
    return all;
  }();
  return codes.at(op);
}

// Most operators' options are named after them: CONV_2D has Conv2DOptions.
std::string optionsOf(std::string_view op) {
  if (op.ends_with("POOL_2D")) op = "POOL_2D";
  if (op.starts_with("REDUCE_") || op == "SUM" || op == "MEAN") op = "REDUCER";
  if (op == "L2_NORMALIZATION") op = "L2_NORM";
  if (op == "RANDOM_UNIFORM") op = "RANDOM";
  if (op == "CONV_3D_TRANSPOSE") op = "CONV_3D";
  return text(op, "Options");
}

class SubgraphWriter {
 public:
  explicit SubgraphWriter(FileWriter& file)
      : file_(file), builder_(file.builder), index_(file.reserveSubgraph()), names_(file.model) {}

  // Lets one of the model's ends have another name than the signature gives it.
  void name(const Term* end, const std::string& name) {
    names_.reserve(name);
    givenNames_[end] = name;
  }

  int32_t write(const Block& block, const std::string& name) {
    const Ints inputs = indicesOf(block.inputs);
    std::vector<Offset<schema::Operator>> operators;
    for (const Call* call : block.calls) operators.push_back(call->isKept ? writeKept(*call) : write(*call));
    const auto outputs = file_.ints(indicesOf(block.outputs));
    const auto inputList = file_.ints(inputs);
    const auto tensorList = builder_.CreateVector(tensors_);
    const auto operatorList = builder_.CreateVector(operators);
    file_.setSubgraph(index_, schema::CreateSubGraph(builder_, tensorList, inputList, outputs, operatorList,
                                                     builder_.CreateString(name)));
    return index_;
  }

  int64_t indexOf(const Term* term) {
    if (!term) return -1;
    if (const auto known = indices_.find(term); known != indices_.end()) return known->second;
    const auto given = static_cast<TensorType>(integerIn(term->attributes, "type"));
    const bool isForeign = term->dtype() == DType::Other && term->value;
    const auto name = givenNames_.find(term);
    return indices_[term] = add({
               .type = term->type,
               .name = name != givenNames_.end() ? name->second : names_.claim(*term),
               .code = given != TensorType() ? given
                       : isForeign           ? foreignTypeOf(*term->value)
                                             : tensorTypeOf(term->dtype()),
               .buffer = term->constant() ? file_.buffer(*term->constant(), given == TensorType::INT4) : 0,
               .isVariable = integerIn(term->attributes, "is_variable") != 0,
               // LiteRT would trust the declared shape of a SLICE's result.
               .showsDynamicAxes =
                   file_.runtime.readsInnerShapes || (term->isEnd && !term->maker) || term->isMadeBy("SLICE"),
               .blocks = term->blocks ? tableOf(*term->blocks) : 0,
           });
  }

 private:
  struct TensorEntry {
    Type type;
    std::string name;
    TensorType code;
    uint32_t buffer = 0;
    bool isVariable = false;
    bool showsDynamicAxes = false;
    Offset<schema::BlockwiseQuantization> blocks;
  };

  struct OperatorEntry {
    Code code;
    int version;
    std::string customCode;
    Ints inputs;
    Ints intermediates;
    schema::BuiltinOptions optionsType = schema::BuiltinOptions::NONE;
    Offset<void> options;
    SourcePtr customOptions;
  };

  Ints indicesOf(const Terms& terms) {
    Ints indices;
    for (const Term* term : terms) indices.push_back(indexOf(term));
    return indices;
  }

  int64_t add(const TensorEntry& tensor) {
    const Type& type = tensor.type;
    const bool hasShape = type.isRanked() || !file_.dialect.omitsUnknownShapes;
    const auto shape = hasShape ? file_.ints(type.isRanked() ? initialSizes(type.shape()) : Ints()) : 0;
    const bool isDynamic = type.isRanked() && !type.isStatic() && tensor.showsDynamicAxes;
    const auto signature = isDynamic ? file_.ints(sizesOr(type.shape(), -1)) : 0;
    const auto quantization =
        tensor.blocks.IsNull()
            ? file_.quantization(type.element)
            : schema::CreateQuantizationParameters(builder_, 0, 0, file_.dialect.blockwiseDetails, tensor.blocks);
    tensors_.push_back(schema::CreateTensor(builder_, shape, tensor.code, tensor.buffer,
                                            builder_.CreateString(tensor.name), quantization, tensor.isVariable, 0,
                                            signature, type.isRanked()));
    tensorNames_.push_back(tensor.name);
    return std::ssize(tensors_) - 1;
  }

  Offset<schema::Operator> add(const Call& call, const OperatorEntry& entry) {
    const Ints results = indicesOf(call.outputs);
    const std::string op(call.op);
    file_.written.ops.push_back({op, results.empty() ? op : tensorNames_[results[0]], originOf(call)});
    if (index_ == 0) file_.origins.push_back(originOf(call));

    const auto inputs = file_.ints(entry.inputs);
    const auto outputs = file_.ints(results);
    const auto intermediates = entry.intermediates.empty() ? 0 : file_.ints(entry.intermediates);
    const Bytes custom =
        entry.customOptions ? readBytes(*entry.customOptions, 0, entry.customOptions->size()) : Bytes();
    const auto customOptions =
        custom.empty() ? 0 : builder_.CreateVector(reinterpret_cast<const uint8_t*>(custom.data()), custom.size());
    return schema::CreateOperator(builder_, file_.operatorCode(entry.code, entry.customCode, entry.version), inputs,
                                  outputs, entry.optionsType, entry.options, customOptions, intermediates);
  }

  Attributes writeBlocks(const Call& call) {
    const auto nested = [&](size_t index, std::string_view role) {
      return SubgraphWriter(file_).write(call.blocks[index], text(names_.claim(call), "/", role));
    };
    if (call.op == "IF")
      return {{"then_subgraph_index", nested(0, "then")}, {"else_subgraph_index", nested(1, "else")}};
    if (call.op == "WHILE")
      return {{"cond_subgraph_index", nested(0, "condition")}, {"body_subgraph_index", nested(1, "body")}};
    if (!file_.initialiser) file_.initialiser = nested(0, "initialiser");
    return {{"init_subgraph_index", *file_.initialiser}};
  }

  // The scales are a tensor of their own.
  Offset<schema::BlockwiseQuantization> tableOf(const BlockWeights& blocks) {
    const Constant scales = blocks.scales.converted(DType::Float16);
    const int64_t tensor =
        add({scales.type(), names_.claim("scales"), TensorType::FLOAT16, file_.buffer(scales, false)});
    return schema::CreateBlockwiseQuantization(builder_, static_cast<int32_t>(tensor), /*zero_points=*/-1,
                                               static_cast<int32_t>(blocks.blockSize()));
  }

  Offset<schema::Operator> write(const Call& call) {
    const Code code = codeNamed(call.op);
    OperatorEntry entry{.code = code, .version = lowestVersion(code, call), .inputs = indicesOf(call.inputs)};
    if (code == Code::CUSTOM) {
      entry.customCode = call.op;
      entry.customOptions = writeDetectionOptions(*call.spells<DetectionPostProcess>());
    }
    if (code == Code::UNIDIRECTIONAL_SEQUENCE_LSTM && call.input().isQuantized())
      for (const Element& element : call.spells<FusedLstm>()->intermediates)
        entry.intermediates.push_back(add({{element, {0}}, names_.claim(call), tensorTypeOf(element.dtype)}));
    if (!call.attributes.empty() || !call.blocks.empty()) {
      static const UnionWriter options(schema::ModelBinarySchema::data(), "ferry.tflite.schema.BuiltinOptions");
      const auto [type, table] =
          options.write(builder_, optionsOf(call.op), call.blocks.empty() ? call.attributes : writeBlocks(call));
      entry.optionsType = static_cast<schema::BuiltinOptions>(type);
      entry.options = table;
    }
    return add(call, entry);
  }

  Offset<schema::Operator> writeKept(const Call& call) {
    const OriginalOp& original = *originalOf(call.node);
    OperatorEntry entry{original.code, original.version, original.customCode};
    entry.customOptions = original.customOptions;
    auto next = call.inputs.begin();
    for (const OriginalOperand& operand : original.inputs)
      entry.inputs.push_back(operand.constant ? add({{DType::Other, shapeOf(operand.shape)},
                                                     names_.claim(call),
                                                     operand.type,
                                                     file_.buffer(operand.constant)})
                                              : indexOf(operand.isInGraph ? *next++ : nullptr));
    if (const CopiedOptions& copy = original.options; !copy.bytes.empty()) {
      builder_.PreAlign(copy.bytes.size(), sizeof(int64_t));
      builder_.PushBytes(reinterpret_cast<const uint8_t*>(copy.bytes.data()), copy.bytes.size());
      entry.optionsType = copy.type;
      entry.options = static_cast<flatbuffers::uoffset_t>(builder_.GetSize() - copy.tablePosition);
    }
    return add(call, entry);
  }

  FileWriter& file_;
  StreamedBuilder& builder_;
  int32_t index_;
  Namer names_;
  std::map<const Term*, std::string> givenNames_;
  std::map<const Term*, int64_t> indices_;
  std::vector<Offset<schema::Tensor>> tensors_;
  std::vector<std::string> tensorNames_;
};

}  // namespace

void writeSignature(FileWriter& file, const Signature& signature, const Block& block) {
  SubgraphWriter out(file);
  for (const Terms* ends : {&block.inputs, &block.outputs})
    for (const Term* end : *ends) {
      const auto own = file.original.tensorNames.find({signature.key, end->name, ends == &block.outputs});
      out.name(end, own == file.original.tensorNames.end() ? end->name : own->second);
    }
  const std::string key = signature.key.empty() ? defaultKey : signature.key;
  const int32_t index = out.write(block, file.model.signatures.size() > 1 ? key : "main");

  const auto entriesOf = [&](const Terms& ends) {
    std::vector<Offset<schema::TensorMap>> entries;
    for (const Term* end : ends)
      entries.push_back(schema::CreateTensorMap(file.builder, file.builder.CreateString(end->name),
                                                static_cast<uint32_t>(out.indexOf(end))));
    return entries;
  };
  const auto inputs = entriesOf(block.inputs);
  const auto outputs = entriesOf(block.outputs);
  file.addSignature(schema::CreateSignatureDefDirect(file.builder, &inputs, &outputs, key.c_str(), index));
}

}  // namespace ferry::tflite
