#include "formats/mnn/write/weights.h"

#include "formats/mnn/write/int8.h"

namespace ferry::mnn {
namespace {

using flatbuffers::Offset;

constexpr uint64_t smallestExternalSize = 4096;

template <class Table>
UnionWriter::Member member(fb::Parameter tag, Offset<Table> table) {
  return {static_cast<int64_t>(tag), table.Union()};
}

float scaleOf(const Term& term) { return static_cast<float>(term.element().quantization->scales[0]); }

flatbuffers::voffset_t fieldFor(DType dtype) {
  switch (dtype) {
    case DType::Float32: return fb::Blob::VT_FLOAT32S;
    case DType::Int32: return fb::Blob::VT_INT32S;
    case DType::Int8: return fb::Blob::VT_INT8S;
    default: return fb::Blob::VT_UINT8S;
  }
}

}  // namespace

Constant contentOf(const Term& term) {
  const Constant& given = *term.constant();
  if (isEmbedded(term) || integerIn(term.attributes, "stays_half")) return given;
  return given.relabelled(given.dtype()).converted(storedAs(given.dtype()));
}

SourcePtr WeightTables::bytesOf(const Constant& weights) {
  return known_.try_emplace(weights.identity(), weights, weights.bytes()).first->second.second;
}

Encoded WeightTables::encoded(const Term& weights) {
  Encoded result = encode(weights);
  if (!weights.blocks) result.bytes = bytesOf(*weights.constant());
  return result;
}

Offset<flatbuffers::Vector<int64_t>> WeightTables::storeOutside(const std::vector<SourcePtr>& arrays) {
  if (!external_ || arrays[0]->size() < smallestExternalSize) return 0;
  Ints place{static_cast<int64_t>(external_->size())};
  for (const SourcePtr& array : arrays) {
    place.push_back(static_cast<int64_t>(array->size()));
    external_->append(array);
  }
  return out_.CreateVector(place);
}

Offset<flatbuffers::Vector<float>> WeightTables::floats(const Term& term) {
  const Tensor numbers = term.constant()->load();
  return out_.CreateVector(numbers.as<float>().data(), numbers.as<float>().size());
}

UnionWriter::Member WeightTables::constant(const Term& term) {
  const Constant content = contentOf(term);
  const bool isHalf = content.dtype() == DType::Float16;
  const SourcePtr bytes = bytesOf(content);
  const auto dims = out_.CreateVectorScalarCast<int32_t>(content.shape().data(), content.shape().size());
  const auto external = isHalf ? 0 : storeOutside({bytes});
  fb::BlobBuilder blob(out_);
  blob.add_dims(dims);
  blob.add_format(static_cast<fb::Format>(integerIn(term.attributes, "format")));
  blob.add_data_type(isHalf ? fb::DataType::Float16 : codeOf(content.dtype()));
  blob.add_external(external);
  if (external.IsNull()) out_.addPayload(fieldFor(content.dtype()), bytes, isHalf ? 1 : byteSize(content.dtype()));
  return member(fb::Parameter::Blob, blob.Finish());
}

Offset<fb::Window> WeightTables::window(const Call& call) {
  Attributes fields = call.attributes;
  std::erase_if(fields, [](const Attribute& field) { return field.name == "min" || field.name == "max"; });
  return {tables_.writeTable(out_, "ferry.mnn.fb.Window", fields).o};
}

Offset<fb::Convolution> WeightTables::convolution(const Call& call) {
  if (!isEmbedded(call.input(1))) return fb::CreateConvolution(out_, window(call));
  const auto [encoding, filters, scales, lowest] = encoded(call.input(1));
  const bool isPlain = encoding == fb::Encoding::None;
  const SourcePtr bias = bytesOf(*call.input(2).constant());
  const auto external =
      isPlain ? storeOutside({filters, bias}) : storeOutside({filters, scales, bias, memorySource("")});
  const bool isInside = external.IsNull();
  const auto common = window(call);
  const bool runsOnIntegers = call.output().isQuantized();

  Offset<fb::CompressedWeights> compressed;
  if (!isPlain) {
    fb::CompressedWeightsBuilder table(out_);
    table.add_encoding(encoding);
    table.add_has_wide_sizes(encoding == fb::Encoding::Indexed);
    table.add_factor(1);
    table.add_lowest(lowest);
    if (lowest != 0) table.add_scale_pairs(static_cast<int32_t>(scales->size() / sizeof(float) / 2));
    if (isInside) out_.addPayload(fb::CompressedWeights::VT_BUFFER, filters);
    if (isInside && scales->size() > 0) out_.addPayload(fb::CompressedWeights::VT_SCALES, scales, sizeof(float));
    if (runsOnIntegers) {
      table.add_input_scale(scaleOf(call.input()));
      table.add_output_scale(scaleOf(call.output()));
    }
    compressed = table.Finish();
  }
  const auto int8 = runsOnIntegers ? int8Parameters(call) : 0;

  fb::ConvolutionBuilder table(out_);
  table.add_window(common);
  table.add_compressed(compressed);
  table.add_int8(int8);
  table.add_external(external);
  if (isInside && isPlain) out_.addPayload(fb::Convolution::VT_WEIGHTS, filters, sizeof(float));
  if (isInside) out_.addPayload(fb::Convolution::VT_BIAS, bias, sizeof(float));
  return table.Finish();
}

Offset<fb::Int8Parameters> WeightTables::int8Parameters(const Call& call) {
  const auto resultScale = out_.CreateVector(std::vector{scaleOf(call.output())});
  fb::Int8ParametersBuilder table(out_);
  if (call.op == "DepthwiseConvInt8") {
    out_.addPayload(fb::Int8Parameters::VT_WEIGHTS, bytesOf(*call.input(1).constant()));
    out_.addPayload(fb::Int8Parameters::VT_BIAS, bytesOf(*call.input(2).constant()), sizeof(int32_t));
    out_.addPayload(fb::Int8Parameters::VT_SCALES, bytesOf(*call.input(3).constant()), sizeof(float));
  }
  table.add_tensor_scales(resultScale);
  table.add_zero_point(static_cast<int8_t>(zeroPointOf(call.input().element())));
  table.add_output_zero_point(static_cast<int8_t>(zeroPointOf(call.output().element())));
  table.add_min(static_cast<int8_t>(call.integer("min")));
  table.add_max(static_cast<int8_t>(call.integer("max")));
  return table.Finish();
}

Offset<fb::Convolution> WeightTables::depthwiseInt8(const Call& call) {
  const auto common = window(call);
  return fb::CreateConvolution(out_, common, /*weights=*/0, /*bias=*/0, /*compressed=*/0, int8Parameters(call));
}

Offset<fb::LayerNorm> WeightTables::layerNorm(const Call& call) {
  const Ints& given = std::get<Ints>(call.attribute("axes"));
  const auto axes = out_.CreateVectorScalarCast<int32_t>(given.data(), given.size());
  const auto scale = floats(call.input(1));
  const auto bias = floats(call.input(2));
  const auto epsilon = static_cast<float>(std::get<double>(call.attribute("epsilon")));
  return fb::CreateLayerNorm(out_, axes, epsilon, scale, bias, /*groups=*/1, /*external=*/0, call.integer("rms") != 0);
}

UnionWriter::Member WeightTables::parameterOf(const Call& call) {
  if (call.op == "LayerNorm") return member(fb::Parameter::LayerNorm, layerNorm(call));
  if (call.op == "DepthwiseConvInt8") return member(fb::Parameter::Convolution, depthwiseInt8(call));
  if (call.op != "PReLU" && call.op != "Scale") return member(fb::Parameter::Convolution, convolution(call));
  const auto count = static_cast<int32_t>(call.input(1).constant()->count());
  const auto factors = floats(call.input(1));
  if (call.op == "PReLU") return member(fb::Parameter::PReLU, fb::CreatePRelu(out_, count, factors));
  return member(fb::Parameter::Scale, fb::CreateScale(out_, count, factors, floats(call.input(2))));
}

}  // namespace ferry::mnn
