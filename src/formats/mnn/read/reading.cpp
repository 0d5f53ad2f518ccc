#include "formats/mnn/read/reading.h"

#include "formats/import/flatbuffer_attributes.h"
#include "ir/core_ops.h"
#include "ops/conversion.h"

namespace ferry::mnn {
namespace {

constexpr HarmlessAttributes harmless[] = {
    // They repeat what the tensors say.
    {"", "data_type index_type other_type in_channels out_channels count"},
    {"Cast ConvertTensor", "from"},
    {"Convolution ConvolutionDepthwise Deconvolution DeconvolutionDepthwise", "kernel_x kernel_y"},
    {"ConvInt8 DepthwiseConvInt8", "kernel_x kernel_y"},
    {"LSTM RNN RNNSequenceGRU", "size"},
    {"Normalize", "shares_scale"},
    {"UnaryOp", "int8_table"},
    // The CPU kernels do not use them.
    {"ArgMax ArgMin", "gives_values top_k"},
    {"Convolution ConvolutionDepthwise ConvInt8 DepthwiseConvInt8", "output_padding"},
    {"FloatToInt8 Int8ToFloat", "method bits output_zero_point output_type"},
    {"Int8ToFloat", "min max"},
    {"Gather", "validates"},
    {"Interp", "width_offset height_offset depth_offset cubic_coefficient"},
    {"Reduction", "coefficient"},
    {"TopKV2", "sorted"},
    // They are read in the modes in which they apply.
    {"", "pad_x pad_y pads"},
    {"Convolution ConvolutionDepthwise ConvInt8 DepthwiseConvInt8", "groups"},
    {"Deconvolution DeconvolutionDepthwise", "groups output_padding"},
    {"Interp", "width height depth width_scale height_scale depth_scale aligns_corners half_pixel"},
    {"Pooling Pooling3D", "kernel kernel_x kernel_y strides stride_x stride_y pad_mode rounds_up counting"},
    {"Reshape", "format"},
    {"Shape", "start end"},
    {"Slice", "points"},
};

// Small ones may be scales or bounds, which are needed as numbers.
Values operandsOf(const Translation& t) {
  Values operands = t.inputs;
  for (Value*& operand : operands) {
    if (!operand || !operand->constant() || operand->dtype() != DType::Float16) continue;
    const bool isSmall = operand->constant()->count() <= mostSizeElements;
    operand = isSmall ? t.b.add(Cast{DType::Float32}, {operand}) : t.b.add(Dequantize(), {operand});
  }
  return operands;
}

Expr asCondition(const Expr& x, Binary::Kind comparison) {
  Value* source = x;
  while (source->producedBy<Cast>()) source = source->producer()->input();
  return source->dtype() == DType::Bool ? Expr(x.builder(), source) : x.binary(comparison, 0.0);
}

}  // namespace

NodeAttributes attributesOf(const Site& site) {
  const fb::Op& op = *site.op;
  const FlatbufferFields fields(*site.file, fb::NetBinarySchema::data());
  NodeAttributes attributes;
  if (op.parameter_type() != fb::Parameter::NONE)
    fields.add(attributes, fields.memberOf("Parameter", static_cast<int64_t>(op.parameter_type())), op.parameter());
  if (const fb::Convolution* layer = op.parameter_as_Convolution()) {
    fields.add(attributes, fields.tableNamed("Window"), layer->window());
    fields.addUnknown(attributes, "CompressedWeights", layer->compressed(), "compressed.");
    fields.addUnknown(attributes, "Int8Parameters", layer->int8(), "int8.");
  }
  fields.addUnknown(attributes, "Op", &op, "op.");
  attributes.excuse(fb::EnumNameKind(op.kind()), harmless);
  return attributes;
}

Reading::Reading(const Translation& t, const Site& site, int variant)
    : NodeContext(t.b, operandsOf(t), t.attributes, t.outputCount, variant), translation(t), site(site) {
  giveFormat(formatOf());
}

fb::Format Reading::formatOf(size_t slot) const {
  const std::vector<TensorId>& inputs = site.wiring.inputs;
  return slot < inputs.size() ? site.tags->formats[inputs[slot]] : site.op->format();
}

void Reading::giveFormat(fb::Format format) const {
  for (size_t output = 0; output < outputCount; ++output) giveFormat(output, format);
}

void Reading::giveFormat(size_t output, fb::Format format) const {
  if (output < outputCount) site.tags->formats[site.wiring.outputs[output]] = format;
}

Expr isNonZero(const Expr& x) { return asCondition(x, Binary::NotEqual); }

Expr isPositive(const Expr& x) { return asCondition(x, Binary::Greater); }

}  // namespace ferry::mnn
