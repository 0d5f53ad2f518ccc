#include "formats/tflite/read/lite_file.h"

#include <algorithm>

#include "formats/encodings/packing.h"
#include "formats/tflite/read/sparsity.h"

namespace ferry::tflite {
namespace {

constexpr PayloadFields payloadFields{schema::Model::VT_BUFFERS, schema::Buffer::VT_DATA, schema::Buffer::VT_OFFSET};

bool isBlockwise(const schema::Tensor& tensor, const Dialect& dialect) {
  return tensor.quantization() && tensor.quantization()->details_type() == dialect.blockwiseDetails &&
         tensor.quantization()->details();
}

Ints sizesOf(const flatbuffers::Vector<int32_t>* sizes) {
  if (itemsOf(sizes).size() > maximumRank)
    unsupported("a tensor has ", sizes->size(), " axes; the limit is ", maximumRank);
  return intsOf(sizes);
}

}  // namespace

LiteFile::LiteFile(SourcePtr content, const Dialect& dialect)
    : dialect(dialect), flatbuffer(std::move(content), payloadFields), root(flatbuffer.verifiedRoot<schema::Model>()) {
  for (const schema::Buffer* entry : itemsOf(root.buffers()))
    buffers_.push_back(entry->offset() > 1 ? rangeOf(flatbuffer.source(), entry->offset(), entry->size())
                                           : flatbuffer.payload(entry->data()));
}

SourcePtr LiteFile::buffer(uint32_t index) const {
  if (index == 0 && buffers_.empty()) return memorySource("");
  if (index >= buffers_.size()) invalid("there is no buffer ", index);
  return buffers_[index];
}

SourcePtr LiteFile::customOptionsOf(const schema::Operator& op) const {
  if (op.large_custom_options_offset() <= 1) return flatbuffer.payload(op.custom_options());
  return rangeOf(flatbuffer.source(), op.large_custom_options_offset(), op.large_custom_options_size());
}

const schema::OperatorCode& LiteFile::entryOf(const schema::Operator& op) const {
  return *itemAt(root.operator_codes(), op.opcode_index(), "operator code");
}

std::string LiteFile::opNameOf(const schema::Operator& op) const {
  const schema::OperatorCode& entry = entryOf(op);
  return codeOf(entry) == Code::CUSTOM ? stringOf(entry.custom_code()) : nameOf(codeOf(entry));
}

Element LiteFile::elementOf(const schema::Tensor& tensor) const {
  if (isBlockwise(tensor, dialect)) return DType::Float32;
  const bool isNibble = tensor.type() == TensorType::INT4 || tensor.type() == dialect.unsigned4;
  const DType nibbleHolder = tensor.type() == TensorType::INT4 ? DType::Int8 : DType::UInt8;
  const DType dtype = isNibble ? nibbleHolder : dtypeOf(tensor.type());
  const schema::QuantizationParameters* given = tensor.quantization();
  if (!given || dtype == DType::Other) return dtype;
  if (given->details_type() != 0)
    unsupported("the tensor ", stringOf(tensor.name()), " is quantized in a way that we do not know");
  const std::vector<double> scales(itemsOf(given->scale()).begin(), itemsOf(given->scale()).end());
  // Old converters give every tensor parameters, with a scale of zero for those that are not quantized.
  if (!isInteger(dtype) || scales.empty() || scales == std::vector{0.0}) return dtype;
  // They also copy the weights' axis to their bias.
  const int64_t axis = itemsOf(tensor.shape()).size() == 1 ? 0 : given->quantized_dimension();
  return {dtype, {scales, intsOf(given->zero_point()), axis, isNibble ? 4 : 0}};
}

Type LiteFile::typeOf(const schema::Tensor& tensor) const {
  if (!tensor.shape() && !tensor.has_rank() && dialect.omitsUnknownShapes) return Type::unranked(elementOf(tensor));
  Shape shape = shapeOf(sizesOf(tensor.shape()));
  const Ints signature = sizesOf(tensor.shape_signature());
  if (!signature.empty() && signature.size() != shape.size())
    invalid("the tensor ", stringOf(tensor.name()), " has the shape ", shape, " and the signature ", signature);
  for (size_t axis = 0; axis < shape.size(); ++axis)
    if (shape[axis] == -1 || (!signature.empty() && signature[axis] < 0)) shape[axis] = Dim::symbol();
  return {elementOf(tensor), std::move(shape)};
}

SourcePtr LiteFile::elementsOf(const schema::Tensor& tensor, SourcePtr stored) const {
  const Ints shape = sizesOf(tensor.shape());
  if (tensor.type() == TensorType::INT4 || tensor.type() == dialect.unsigned4) {
    if (tensor.sparsity()) unsupported("the tensor ", stringOf(tensor.name()), " is both sparse and 4 bits wide");
    return unpacked(std::move(stored), 4, tensor.type() == TensorType::INT4 ? DType::Int8 : DType::UInt8, shape)
        .bytes();
  }
  return tensor.sparsity() ? densified(*tensor.sparsity(), dtypeOf(tensor.type()), shape, std::move(stored)) : stored;
}

// The IR's scales run along one axis, so weights with a scale for each block of a row become floats.
Constant LiteFile::expandedBlocks(const schema::Tensor& tensor, const schema::SubGraph& graph) const {
  const schema::BlockwiseQuantization& blocks = *tensor.quantization()->details();
  const schema::Tensor& scaleTensor = *itemAt(graph.tensors(), blocks.scales(), "tensor");
  if (tensor.type() != TensorType::INT4 || blocks.zero_points() >= 0 || !isFloat(dtypeOf(scaleTensor.type())))
    unsupported("the tensor ", stringOf(tensor.name()), " is quantized in blocks, but not as symmetric int4");
  const Constant scales(dtypeOf(scaleTensor.type()), sizesOf(scaleTensor.shape()), buffer(scaleTensor.buffer()));
  const Constant rows(DType::Int8, {scales.count(), blocks.block_size()}, elementsOf(tensor, buffer(tensor.buffer())));
  const auto slab = [rows, scales = scales.reshaped({scales.count()})](int64_t begin, int64_t end) {
    return rows.rows(begin, end)
        .relabelled({DType::Int8, {scales.rows(begin, end).reals()}})
        .load()
        .converted(DType::Float32);
  };
  return Constant::computed(DType::Float32, rows.shape(), slab).reshaped(sizesOf(tensor.shape()));
}

std::optional<Constant> LiteFile::constantOf(const schema::Tensor& tensor, const schema::SubGraph& graph) const {
  if (tensor.external_buffer() != 0)
    unsupported("the tensor ", stringOf(tensor.name()), " is compressed or kept in another file");
  const SourcePtr stored = buffer(tensor.buffer());
  const Element element = elementOf(tensor);
  const Ints shape = sizesOf(tensor.shape());
  const bool hasData = stored->size() > 0 || tensor.sparsity() || contains(shape, 0);
  if (!hasData || element.dtype == DType::Other) return std::nullopt;
  if (isBlockwise(tensor, dialect)) return expandedBlocks(tensor, graph);
  return Constant(element, shape, elementsOf(tensor, stored));
}

}  // namespace ferry::tflite
