#include "formats/tflite/write/subgraph_writer.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "formats/tflite/write/runtime.h"
#include "formats/tflite/write/spelling.h"
#include "formats/tflite/write/versions.h"
#include "ir/core_ops.h"
#include "ops/indexing.h"
#include "ops/shaping.h"

namespace ferry::tflite {
namespace {

Offset<schema::QuantizationParameters> quantizationTable(StreamedBuilder& builder, const Element& element) {
  if (!element.isQuantized()) return 0;
  const Quantization& parameters = *element.quantization;
  const auto scales = builder.CreateVectorScalarCast<float>(parameters.scales.data(), parameters.scales.size());
  const auto zeroPoints = builder.CreateVector(parameters.zeroPoints);
  return schema::CreateQuantizationParameters(builder, scales, zeroPoints, 0, 0, static_cast<int32_t>(parameters.axis));
}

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

// With a CAST to its own type, which needs no shape.
bool canCopy(const Value* value) { return (liteRt.kernelFor(Code::CAST)->types & typeSetOf(value->element())) != 0; }

bool isInt4(const Element& element) {
  return element.dtype == DType::Int8 && element.isQuantized() && element.quantization->bits == 4;
}

// Only the type tells LiteRT's versions whether weights are packed.
Type withoutBits(const Type& type) {
  if (!type.element.isQuantized() || type.element.quantization->bits == 0) return type;
  Quantization parameters = *type.element.quantization;
  parameters.bits = 0;
  return type.withElement({type.dtype(), std::move(parameters)});
}

}  // namespace

OperandList operandsOf(const Values& values) { return {values.begin(), values.end()}; }

int64_t sizeWhenAxesAre(int64_t axis, const Dim& size) {
  try {
    return size.substituted([axis](const Dim&) { return axis; }).value();
  } catch (const Error& error) {
    if (!error.blamesModel()) throw;
    return axis;
  }
}

SubgraphWriter::SubgraphWriter(FileWriter& file, Graph& graph)
    : GraphEmitter(graph, file.sizeTarget, file.model),
      file(file),
      builder(file.builder),
      index_(file.reserveSubgraph()) {}

TensorIndex SubgraphWriter::input(const Value* value, const std::string& name) {
  entryOf(value).showsDynamicAxes = true;
  entryOf(value).name = name;
  return tensorOf(value);
}

// onert reuses the memory of an output once the last operator has read it, and a SLICE needs the -1 that an output
// lacks there. LiteRT's Python API cannot fetch an empty output from an operator that finds its size while it runs.
bool SubgraphWriter::needsCopy(const Value* output) {
  if (!canCopy(output)) return false;
  if (file.isForOnert && (entryOf(output).isRead || (output->producedBy<Slice>() && !output->type().isStatic())))
    return true;
  const Node& producer = *output->producer();
  if (index_ != 0 || !output->type().isRanked() || output->type().isStatic()) return false;
  if (!producer.subgraphs.empty() || producer.is<NonZero>()) return true;
  Shape symbols;
  for (const Dim& size : output->shape()) size.collectSymbols(symbols);
  const auto dependsOnData = [&](const Dim& symbol) { return !findAnchor(graph(), graph().first(), symbol); };
  return !producer.op().symbols().empty() && std::ranges::any_of(symbols, dependsOnData);
}

TensorIndex SubgraphWriter::output(const Value* value, const std::string& name) {
  const TensorIndex index = needsCopy(value) ? compute(value->type(), Code::CAST, {value}) : tensorOf(value);

  if (!name.empty()) entryOf(index).name = name;
  return index;
}

// In onert a reshaped tensor shares its source's memory, and a subgraph then reads something else.
OperandList SubgraphWriter::arguments(const Values& values) {
  OperandList operands = operandsOf(values);
  for (Operand& operand : operands)
    if (file.isForOnert && entryOf(operand).isReshaped && canCopy(operand.value))
      operand = compute(operand.value->type(), Code::CAST, {operand});
  return operands;
}

void SubgraphWriter::bind(const Value* value, TensorIndex index) {
  tensorsOfValues_.resize(graph().valueCount(), TensorIndex::Absent);
  tensorsOfValues_[value->id()] = index;
}

bool SubgraphWriter::isBound(const Value* value) const {
  return value->id() < tensorsOfValues_.size() && tensorsOfValues_[value->id()] != TensorIndex::Absent;
}

TensorIndex SubgraphWriter::tensorOf(const Operand& operand) {
  const Value* value = operand.value;
  if (!value) return operand.index;
  if (!isBound(value)) {
    if (value->constant())
      bind(value, constant(*value->constant(), nameFor(*value)));
    else
      bind(value, weightsOf(value) ? compactWeights(value, *weightsOf(value))
                                   : temporary(value->type(), foreignFieldsOf(value), nameFor(*value)));
  }
  return tensorsOfValues_[value->id()];
}

TensorIndex SubgraphWriter::temporary(const Type& type, const TensorFields& fields, const std::string& name) {
  tensors_.push_back(
      {fields.type ? type : withoutBits(type), fields, names_.claim(name.empty() && node_ ? nameFor(*node_) : name)});
  tensors_.back().fields.type = fields.type ? fields.type : tensorTypeOf(type.dtype());
  return static_cast<TensorIndex>(tensors_.size() - 1);
}

TensorIndex SubgraphWriter::constant(const Constant& constant, const std::string& name) {
  // onert crashes on a constant without data.
  if (file.isForOnert && constant.count() == 0)
    return compute(constant.type(), Code::FILL,
                   {ints(constant.shape()), this->constant(Tensor::zeros(constant.element(), {}))});
  return temporary(constant.type(), {.buffer = file.buffer(constant, false)}, name.empty() ? "constant" : name);
}

TensorIndex SubgraphWriter::ints(const Ints& values) {
  return constant(Tensor::ofInts(DType::Int32, {std::ssize(values)}, values));
}

TensorIndex SubgraphWriter::scalar(int64_t value) { return constant(Tensor::ofInts(DType::Int32, {}, {value})); }

// `value` is a constant or a Dequantize of one, and `weights` that constant in the order to be written.
TensorIndex SubgraphWriter::compactWeights(const Value* value, const Constant& weights) {
  const std::string name = nameFor(value->constant() ? *value : *value->producer()->input());
  const TensorIndex stored = isInt4(weights.element())
                                 ? temporary(weights.type(), {TensorType::INT4, file.buffer(weights, true)}, name)
                                 : constant(weights, name);
  return value->constant() ? stored : compute(weights.type().withElement(DType::Float32), Code::DEQUANTIZE, {stored});
}

TensorIndex SubgraphWriter::weights(const Value* value, const Ints& permutation) {
  const Constant* known = weightsOf(value);
  if (permutation.empty())
    return value->constant() && isInt4(value->element()) ? compactWeights(value, *known) : tensorOf(value);
  if (known) return compactWeights(value, known->transposed(permutation));
  return compute(value->type().withShape(permuted(value->shape(), permutation)), Code::TRANSPOSE,
                 {value, ints(permutation)});
}

Offset<flatbuffers::Vector<int32_t>> SubgraphWriter::indicesOf(const OperandList& operands) {
  Ints indices;
  for (const Operand& operand : operands) indices.push_back(static_cast<int64_t>(tensorOf(operand)));
  return file.ints(indices);
}

void SubgraphWriter::add(Code code, const OperandList& inputs, const OperandList& outputs, const Options& options) {
  const auto inputIndices = indicesOf(inputs);
  const auto outputIndices = indicesOf(outputs);
  const auto intermediates = options.intermediates.empty() ? 0 : indicesOf(options.intermediates);
  const Bytes custom =
      options.customOptions ? readBytes(*options.customOptions, 0, options.customOptions->size()) : Bytes();
  const auto customOptions =
      custom.empty() ? 0 : builder.CreateVector(reinterpret_cast<const uint8_t*>(custom.data()), custom.size());

  Types types;
  for (const Operand& input : inputs) {
    if (tensorOf(input) == TensorIndex::Absent) continue;
    entryOf(input).isRead = true;
    types.push_back(entryOf(input).type);
  }
  if (code == Code::SLICE) entryOf(outputs[0]).showsDynamicAxes = true;
  if (code == Code::RESHAPE || code == Code::SQUEEZE) entryOf(outputs[0]).isReshaped = true;
  const bool keepsVersion = outputs.empty() || (node_ && node_->is<Opaque>());
  const int version =
      std::max(options.version, keepsVersion ? 1 : lowestVersion(code, types, entryOf(outputs[0]).type));
  operators_.push_back(schema::CreateOperator(builder, file.operatorCode(code, options.customCode, version),
                                              inputIndices, outputIndices, options.type, options.table, customOptions,
                                              intermediates));
  const std::string name = code == Code::CUSTOM ? options.customCode : nameOf(code);
  written_.emplace_back(WrittenOp{name, name, node_ ? node_->origin : Origin()},
                        outputs.empty() ? TensorIndex::Absent : tensorOf(outputs[0]));
}

void SubgraphWriter::add(Code code, const OperandList& inputs, const Options& options) {
  add(code, inputs, operandsOf(node_->outputs()), options);
}

TensorIndex SubgraphWriter::compute(const Type& result, Code code, const OperandList& inputs, const Options& options) {
  const TensorIndex output = temporary(result);
  add(code, inputs, {output}, options);
  return output;
}

void SubgraphWriter::emit(const Node& node) {
  // Compact weights are written where they are used, in the order that the kernel there wants.
  if (weightsOf(node.output())) return;
  const Node* const outer = std::exchange(node_, &node);
  const Spelling& spelling = *spellingOf(node.op());
  const Choice choice = spelling.choose(node);
  ensure(choice.has_value(), node.op().label(), " reached the writer in a form that it refuses");
  spelling.emit(*this, *choice, node);
  node_ = outer;
}

Offset<schema::Tensor> SubgraphWriter::tableOf(const TensorEntry& tensor) {
  const Type& type = tensor.type;
  const bool isDynamic = type.isRanked() && !type.isStatic() && (!file.isForOnert || tensor.showsDynamicAxes);
  const bool hasShape = type.isRanked() || !file.dialect.omitsUnknownShapes;
  const auto shape = hasShape ? file.ints(type.isRanked() ? initialSizes(type.shape()) : Ints()) : 0;
  const auto signature = isDynamic ? file.ints(sizesOr(type.shape(), -1)) : 0;
  const auto quantization =
      tensor.fields.blocks.IsNull()
          ? quantizationTable(builder, type.element)
          : schema::CreateQuantizationParameters(builder, 0, 0, file.dialect.blockwiseDetails, tensor.fields.blocks);
  return schema::CreateTensor(builder, shape, *tensor.fields.type, tensor.fields.buffer,
                              builder.CreateString(tensor.name), quantization, tensor.fields.isVariable, 0, signature,
                              type.isRanked());
}

int32_t SubgraphWriter::finish(const OperandList& inputs, const OperandList& outputs, const std::string& name) {
  const auto inputIndices = indicesOf(inputs);
  const auto outputIndices = indicesOf(outputs);
  std::vector<Offset<schema::Tensor>> tables;
  for (const TensorEntry& tensor : tensors_) tables.push_back(tableOf(tensor));
  std::vector<Origin> origins;
  for (auto& [op, result] : written_) {
    if (result != TensorIndex::Absent) op.name = entryOf(result).name;
    origins.push_back(op.origin);
    file.written.ops.push_back(std::move(op));
  }
  const auto tensors = builder.CreateVector(tables);
  const auto operators = builder.CreateVector(operators_);
  const auto table =
      schema::CreateSubGraph(builder, tensors, inputIndices, outputIndices, operators, builder.CreateString(name));
  file.setSubgraph(index_, table, std::move(origins));
  return index_;
}

}  // namespace ferry::tflite
