#include "formats/tflite/read/lite_file.h"

#include <algorithm>

#include "formats/encodings/packing.h"
#include "formats/tflite/read/sparsity.h"
#include "ir/block_weights.h"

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

// `block_shape` has a size for each axis. Without it, `block_size` is that of the last axis.
Ints blockShapeOf(const schema::BlockwiseQuantization& blocks, const Ints& shape) {
  Ints block = intsOf(blocks.block_shape());
  if (block.empty()) block = joined(Ints(shape.size() - 1, 1), Ints{blocks.block_size()});
  const auto divides = [&](int64_t axis) {
    return block[axis] > 0 && shape[axis] > 0 && shape[axis] % block[axis] == 0;
  };
  if (block.size() != shape.size() || !std::ranges::all_of(sequence(0, std::ssize(shape)), divides))
    unsupported("blocks of shape ", block, " do not tile the weights of shape ", shape);
  return block;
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

void LiteFile::refuseUnknownFields(const schema::Tensor& tensor) const {
  NodeAttributes unknown;
  fields().addUnknown(unknown, "Tensor", &tensor, "tensor.");
  fields().addUnknown(unknown, "QuantizationParameters", tensor.quantization(), "tensor.quantization.");
  fields().addUnknown(unknown, "SparsityParameters", tensor.sparsity(), "tensor.sparsity.");
  if (isBlockwise(tensor, dialect))
    fields().addUnknown(unknown, "BlockwiseQuantization", tensor.quantization()->details(), "tensor.blocks.");
  unknown.refuseUnread();
}

Element LiteFile::elementOf(const schema::Tensor& tensor) const {
  refuseUnknownFields(tensor);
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
  // Old converters also give a bias the axis of its weights, which a vector does not have.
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

// Blocks that lie within the rows of a matrix are kept. Others become floats.
Constant LiteFile::blockWeights(const schema::Tensor& tensor, const schema::SubGraph& graph) const {
  const schema::BlockwiseQuantization& blocks = *tensor.quantization()->details();
  const schema::Tensor& scaleTensor = *itemAt(graph.tensors(), blocks.scales(), "tensor");
  const Ints shape = sizesOf(tensor.shape());
  if (tensor.type() != TensorType::INT4 || blocks.zero_points() >= 0 || !isFloat(dtypeOf(scaleTensor.type())) ||
      shape.empty())
    unsupported("the tensor ", stringOf(tensor.name()), " is quantized in blocks, but not as symmetric int4");
  const Ints block = blockShapeOf(blocks, shape);
  Ints blockCounts;
  for (size_t axis = 0; axis < shape.size(); ++axis) blockCounts.push_back(shape[axis] / block[axis]);
  const Constant scales(dtypeOf(scaleTensor.type()), {product(blockCounts)}, buffer(scaleTensor.buffer()));
  if (product(sizesOf(scaleTensor.shape())) != scales.count())
    invalid("the tensor ", stringOf(tensor.name()), " has ", scales.count(), " blocks, and scales of shape ",
            sizesOf(scaleTensor.shape()));

  const Constant steps(DType::Int8, shape, elementsOf(tensor, buffer(tensor.buffer())));
  if (shape.size() == 2 && block[0] == 1)
    if (const auto kept = withPositiveScales({steps, scales.reshaped(blockCounts)})) return Constant(*kept);

  // A run is the part of a block that lies along the last axis. Its elements are neighbours in the file.
  Ints runCounts = shape;
  runCounts.back() = blockCounts.back();
  const Constant runs = steps.reshaped({product(runCounts), block.back()});
  const auto blockOf = [runCounts, block, strides = denseStrides(blockCounts)](int64_t run) {
    int64_t index = run % runCounts.back();
    for (size_t axis = block.size() - 1; axis-- > 0;) {
      run /= runCounts[axis + 1];
      index += run % runCounts[axis] / block[axis] * strides[axis];
    }
    return index;
  };
  const auto slab = [runs, scales, blockOf](int64_t begin, int64_t end) {
    Ints indices;
    for (int64_t run = begin; run < end; ++run) indices.push_back(blockOf(run));
    const auto [first, last] = std::ranges::minmax(indices);
    for (int64_t& index : indices) index -= first;
    const Quantization perRun{permuted(scales.rows(first, last + 1).reals(), indices)};
    return runs.rows(begin, end).relabelled({DType::Int8, perRun}).load().converted(DType::Float32);
  };
  return Constant::computed(DType::Float32, runs.shape(), slab).reshaped(shape);
}

std::optional<Constant> LiteFile::constantOf(const schema::Tensor& tensor, const schema::SubGraph& graph) const {
  if (tensor.external_buffer() != 0)
    unsupported("the tensor ", stringOf(tensor.name()), " is compressed or kept in another file");
  const SourcePtr stored = buffer(tensor.buffer());
  const Element element = elementOf(tensor);
  const Ints shape = sizesOf(tensor.shape());
  const bool hasData = stored->size() > 0 || tensor.sparsity() || contains(shape, 0);
  if (!hasData || element.dtype == DType::Other) return std::nullopt;
  if (isBlockwise(tensor, dialect)) return blockWeights(tensor, graph);
  return Constant(element, shape, elementsOf(tensor, stored));
}

}  // namespace ferry::tflite
