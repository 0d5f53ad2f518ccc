#include "formats/tflite/write/subgraph_writer.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "formats/tflite/write/spelling.h"
#include "formats/tflite/write/versions.h"
#include "ir/core_ops.h"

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
    const int64_t size =
        dim.isStatic() ? dim.value() : std::max<int64_t>(dim.substituted([](const Dim&) { return 1; }).value(), 1);
    if (dim.isStatic() && size > INT32_MAX) unsupported("the shape ", shape, " has a size that exceeds int32");
    sizes.push_back(size > INT32_MAX ? 1 : size);
  }
  return sizes;
}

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

SubgraphWriter::SubgraphWriter(FileWriter& file, Graph& graph)
    : GraphEmitter(graph, file.sizeTarget, file.model),
      file(file),
      builder(file.builder),
      index_(file.reserveSubgraph()) {}

TensorIndex SubgraphWriter::addTensor(const Type& type, const TensorFields& fields, const std::string& name) {
  const bool isDynamic = type.isRanked() && !type.isStatic();
  const auto shape = file.ints(type.isRanked() ? initialSizes(type.shape()) : Ints());
  const auto signature = isDynamic ? file.ints(sizesOr(type.shape(), -1)) : 0;
  const auto quantization = quantizationTable(builder, type.element);
  const bool hasShape = type.isRanked() || !file.dialect.omitsUnknownShapes;
  tensors_.push_back(schema::CreateTensor(
      builder, hasShape ? shape : 0, fields.type ? *fields.type : tensorTypeOf(type.dtype()), fields.buffer,
      builder.CreateString(name), quantization, fields.isVariable, 0, signature, type.isRanked()));
  types_.push_back(fields.type ? type : withoutBits(type));
  tensorNames_.push_back(name);
  return static_cast<TensorIndex>(tensors_.size() - 1);
}

TensorIndex SubgraphWriter::declare(const Value* value, const std::string& name) {
  names_.reserve(name);
  bind(value, addTensor(value->type(), foreignFieldsOf(value), name));
  return tensorOf(value);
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
  return addTensor(type, fields, names_.claim(name.empty() && node_ ? nameFor(*node_) : name));
}

TensorIndex SubgraphWriter::constant(const Constant& constant, const std::string& name) {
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

  int version = options.version;
  const auto result = static_cast<size_t>(outputs.empty() ? TensorIndex::Absent : tensorOf(outputs[0]));
  if (!outputs.empty() && !(node_ && node_->is<Opaque>())) {
    Types types;
    for (const Operand& input : inputs)
      if (const TensorIndex index = tensorOf(input); index != TensorIndex::Absent)
        types.push_back(types_[static_cast<size_t>(index)]);
    version = std::max(version, lowestVersion(code, types, types_[result]));
  }
  operators_.push_back(schema::CreateOperator(builder, file.operatorCode(code, options.customCode, version),
                                              inputIndices, outputIndices, options.type, options.table, customOptions,
                                              intermediates));
  origins_.push_back(node_ ? node_->origin : Origin());
  file.written.ops.push_back({code == Code::CUSTOM ? options.customCode : nameOf(code),
                              outputs.empty() ? nameOf(code) : tensorNames_[result], origins_.back()});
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
  if (weightsOf(node.output()) && !isBound(node.output())) return;
  const Node* const outer = std::exchange(node_, &node);
  const Spelling& spelling = *spellingOf(node.op());
  const Choice choice = spelling.choose(node);
  ensure(choice.has_value(), node.op().label(), " reached the writer in a form that it refuses");
  spelling.emit(*this, *choice, node);
  node_ = outer;
}

int32_t SubgraphWriter::finish(const OperandList& inputs, const OperandList& outputs, const std::string& name) {
  const auto inputIndices = indicesOf(inputs);
  const auto outputIndices = indicesOf(outputs);
  const auto tensors = builder.CreateVector(tensors_);
  const auto operators = builder.CreateVector(operators_);
  const auto table =
      schema::CreateSubGraph(builder, tensors, inputIndices, outputIndices, operators, builder.CreateString(name));
  file.setSubgraph(index_, table, std::move(origins_));
  return index_;
}

}  // namespace ferry::tflite
