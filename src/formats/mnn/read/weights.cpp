#include "formats/mnn/read/weights.h"

#include "formats/mnn/data_types.h"
#include "formats/mnn/read/compression.h"

namespace ferry::mnn {
namespace {

void findPayloadsOfOps(PayloadSurvey& survey, uint64_t graph, PayloadSurvey::Field ops) {
  for (const uint64_t op : survey.tables(graph, ops)) {
    const auto kind = static_cast<fb::Parameter>(survey.tag(op, fb::Op::VT_PARAMETER_TYPE));
    const uint64_t table = survey.table(op, fb::Op::VT_PARAMETER);
    if (kind == fb::Parameter::Blob) {
      survey.addPayload(table, fb::Blob::VT_UINT8S);
      survey.addPayload(table, fb::Blob::VT_INT8S);
      survey.addPayload(table, fb::Blob::VT_INT32S, sizeof(int32_t));
      survey.addPayload(table, fb::Blob::VT_FLOAT32S, sizeof(float));
    } else if (kind == fb::Parameter::Convolution) {
      const uint64_t compressed = survey.table(table, fb::Convolution::VT_COMPRESSED);
      survey.addPayload(table, fb::Convolution::VT_WEIGHTS, sizeof(float));
      survey.addPayload(compressed, fb::CompressedWeights::VT_BUFFER);
      survey.addPayload(compressed, fb::CompressedWeights::VT_SCALES, sizeof(float));
      survey.addPayload(survey.table(table, fb::Convolution::VT_INT8), fb::Int8Parameters::VT_WEIGHTS);
    }
  }
}

ListedTensor listed(std::string name, const Constant& constant) {
  return {.name = std::move(name), .declared = constant.type(), .constant = constant};
}

// The file leaves out the size of one axis: that of the inputs.
Ints filterShape(const fb::Op& op, const fb::Window& window, int64_t count) {
  const bool isTransposed = op.kind() == fb::Kind::Deconvolution;
  const int64_t outputs = window.out_channels() / (isTransposed ? std::max(window.groups(), 1) : 1);
  if (outputs <= 0 || window.kernel_y() <= 0 || window.kernel_x() <= 0) invalid("its kernel has no elements");
  const int64_t each = product({outputs, window.kernel_y(), window.kernel_x()});
  if (count % each != 0) invalid("its ", count, " weights do not fill its kernel");
  return {isTransposed ? count / each : outputs, isTransposed ? outputs : count / each, window.kernel_y(),
          window.kernel_x()};
}

}  // namespace

void findPayloads(PayloadSurvey& survey) {
  findPayloadsOfOps(survey, survey.root(), fb::Net::VT_OPS);
  for (const uint64_t subgraph : survey.tables(survey.root(), fb::Net::VT_SUBGRAPHS))
    findPayloadsOfOps(survey, subgraph, fb::Subgraph::VT_OPS);
}

SourcePtr Weights::outside(const Place& place, size_t index) const {
  const Ints numbers = intsOf(&place);
  if (index + 1 >= numbers.size()) return memorySource("");
  SourcePtr rest = file_.companion(file_.name().substr(file_.name().rfind('/') + 1) + ".weight");
  for (size_t i = 0; i <= index; ++i) rest = rangeOf(rest, numbers[i], rest->size() - numbers[i]);
  return rangeOf(rest, 0, numbers[index + 1]);
}

Constant Weights::of(const fb::Blob& blob) const {
  const auto stored = [&](DType dtype, const auto* items) {
    return Constant(dtype, intsOf(blob.dims()),
                    blob.external() ? outside(*blob.external(), 0) : buffer_.payload(items));
  };
  switch (blob.data_type()) {
    case fb::DataType::Float32: return stored(DType::Float32, blob.float32s());
    case fb::DataType::Float16: return stored(DType::Float16, blob.uint8s());
    case fb::DataType::BFloat16: return stored(DType::BFloat16, blob.uint8s());
    case fb::DataType::Int32: return stored(DType::Int32, blob.int32s());
    case fb::DataType::Int8: return stored(DType::Int8, blob.int8s());
    case fb::DataType::UInt8: return stored(DType::UInt8, blob.uint8s());
    default: unsupported("we do not read constants of the data type number ", static_cast<int>(blob.data_type()));
  }
}

std::vector<ListedTensor> Weights::ofConvolution(const fb::Op& op, const fb::Convolution& layer) const {
  if (!layer.window()) invalid("it has no window");
  const ShapeForCount shapeFor = [&](int64_t count) { return filterShape(op, *layer.window(), count); };
  const auto filters = [&](const Constant& flat) { return listed("weights", flat.reshaped(shapeFor(flat.count()))); };

  if (const fb::Int8Parameters* int8 = layer.int8(); int8 && int8->weights() && int8->bias() && int8->scales())
    return {filters(vectorOf(DType::Int8, buffer_.payload(int8->weights()))),
            listed("bias", vectorOf(DType::Int32, buffer_.payload(int8->bias()))),
            listed("scales", vectorOf(DType::Float32, buffer_.payload(int8->scales())))};

  const Place* place = layer.external();
  const fb::CompressedWeights* compressed = layer.compressed();
  std::vector<ListedTensor> tensors;
  if (compressed && compressed->encoding() != fb::Encoding::Float32) {
    const bool isOutside = place && !compressed->buffer();
    const SourcePtr scales = isOutside                       ? outside(*place, 1)
                             : compressed->has_half_scales() ? buffer_.payload(compressed->half_scales())
                                                             : buffer_.payload(compressed->scales());
    const SourcePtr bytes = isOutside ? outside(*place, 0) : buffer_.payload(compressed->buffer());
    const Expanded expanded = expand(*compressed, bytes, scales, shapeFor);
    tensors.emplace_back(listed("weights", expanded.weights)).storedType = expanded.storedType;
  } else if (place || !itemsOf(layer.weights()).empty()) {
    tensors.push_back(filters(vectorOf(DType::Float32, place ? outside(*place, 0) : buffer_.payload(layer.weights()))));
  } else {
    return {};
  }
  const bool isInside = !place || !itemsOf(layer.bias()).empty();
  const SourcePtr bias = isInside ? buffer_.payload(layer.bias()) : outside(*place, compressed ? 2 : 1);
  if (bias->size() > 0) tensors.push_back(listed("bias", vectorOf(DType::Float32, bias)));
  return tensors;
}

std::vector<ListedTensor> Weights::scaleAndBias(const flatbuffers::Vector<float>* scale,
                                                const flatbuffers::Vector<float>* bias, const Place* place) const {
  const bool isOutside = place && itemsOf(scale).empty();
  std::vector<ListedTensor> tensors{
      listed("scale", vectorOf(DType::Float32, isOutside ? outside(*place, 0) : buffer_.payload(scale))),
      listed("bias", vectorOf(DType::Float32, isOutside ? outside(*place, 1) : buffer_.payload(bias)))};
  while (!tensors.empty() && tensors.back().constant->count() == 0) tensors.pop_back();
  return tensors;
}

std::vector<ListedTensor> Weights::embeddedIn(const fb::Op& op) const {
  if (const auto* layer = op.parameter_as_Convolution()) return ofConvolution(op, *layer);
  if (const auto* norm = op.parameter_as_LayerNorm())
    return scaleAndBias(norm->scale(), norm->bias(), norm->external());
  if (const auto* affine = op.parameter_as_Scale())
    return scaleAndBias(affine->scale(), affine->bias(), affine->external());
  if (const auto* norm = op.parameter_as_Normalize()) return scaleAndBias(norm->scale(), nullptr, nullptr);
  if (const auto* relu = op.parameter_as_PReLU()) return scaleAndBias(relu->slopes(), nullptr, nullptr);
  if (const auto* blocks = op.parameter_as_Blocks(); blocks && blocks->block() && blocks->margins())
    return {listed("block", of(*blocks->block())), listed("margins", of(*blocks->margins()))};
  return {};
}

}  // namespace ferry::mnn
