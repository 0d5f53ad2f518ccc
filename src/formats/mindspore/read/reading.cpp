#include "formats/mindspore/read/reading.h"

#include <algorithm>

#include "formats/import/flatbuffer_attributes.h"
#include "formats/mindspore/read/tensors.h"
#include "ir/core_ops.h"

namespace ferry::mindspore {
namespace {

constexpr HarmlessAttributes harmless[] = {
    // They repeat what the tensors say.
    {"Conv2DFusion Conv2dTransposeFusion", "kernel in_channels out_channels"},
    {"FullConnection LSTM", "has_bias"},
    {"LSTM", "input_size hidden_size directions"},
    {"ConstantOfShape", "element_size shape"},
    {"DetectionPostProcess", "input_size quantizes_results"},
    {"PadFusion", "paddings"},
    {"PReLUFusion", "shares_slope"},
    {"QuantDTypeCast", "from axis"},
    {"Range", "data_type"},
    {"Split", "count"},
    {"TensorListFromTensor TensorListGetItem TensorListReserve TensorListSetItem TensorListStack",
     "data_type shape_type count"},
    // The CPU kernels do not use them.
    {"", "format"},
    {"Conv2DFusion Conv2dTransposeFusion", "mode pad"},
    {"FusedBatchNorm", "mode"},
    {"LayerNormFusion", "affine"},
    {"LRN", "region"},
    {"LSTM", "layers"},
    {"Resize", "excludes_outside outside_value rounding"},
    {"TopKFusion", "largest sorted"},
    // They matter only in training, or to how the product that follows is rounded.
    {"Dropout FusedBatchNorm LSTM", "keep_probability momentum dropout"},
    {"DynamicQuant", "symmetric to per_channel axis transposes axes"},
    // They are read in the modes in which they apply.
    {"Activation", "alpha min max approximate"},
    {"ArgMaxFusion ArgMinFusion", "keep_dims"},
    {"AvgPoolFusion MaxPoolFusion", "kernel strides pads pad_mode round_mode"},
    {"Clip", "min max"},
    {"FullConnection", "axis"},
    {"PadFusion", "value"},
    {"Resize", "height width cubic_coefficient"},
    {"StridedSlice", "begin_mask end_mask ellipsis_mask new_axis_mask shrink_mask"},
};

Values operandsOf(const Translation& t, const fb::Node& node) {
  const bool runsOnIntegers =
      primitiveOf(node) == fb::Kind::QuantDTypeCast || std::ranges::any_of(t.b.quantizedResults, &Element::isQuantized);
  Values operands = t.inputs;
  for (Value*& operand : operands)
    if (operand->constant() && (operand->dtype() == DType::Float16 || (operand->isQuantized() && !runsOnIntegers)))
      operand = t.b.add(Dequantize(), {operand});
  return operands;
}

}  // namespace

NodeAttributes attributesOf(const FlatbufferFile& file, const fb::Node& node) {
  const FlatbufferFields fields(file, fb::MetaGraphBinarySchema::data());
  const fb::Kind kind = primitiveOf(node);
  NodeAttributes attributes;
  if (node.primitive() && kind != fb::Kind::NONE)
    fields.add(attributes, fields.memberOf("Kind", static_cast<int64_t>(kind)), node.primitive()->value());
  fields.addUnknown(attributes, "Node", &node, "node.");
  attributes.excuse(fb::EnumNameKind(kind), harmless);
  return attributes;
}

Reading::Reading(const Translation& t, const fb::MetaGraph& graph, const fb::Node& node, int variant)
    : NodeContext(t.b, operandsOf(t, node), t.attributes, t.outputCount, variant), graph_(graph), node_(node) {}

fb::Format Reading::inputFormat() const {
  return itemAt(graph_.tensors(), itemAt(node_.inputs(), 0, "input"), "tensor")->format();
}

Expr Reading::activated(const Op& op, const Values& operands) const {
  const auto activation = enumerated<fb::Function>("activation");
  const bool isClamp = activation == fb::Function::Relu || activation == fb::Function::Relu6;
  if (!isClamp || !activationOf(op)) return applyFunction({b, b.add(op, operands)}, activation);
  return {b, b.add(withActivation(op, activation == fb::Function::Relu ? Clamp::relu() : Clamp::relu6()), operands)};
}

Expr applyFunction(const Expr& x, fb::Function function) {
  using enum fb::Function;
  switch (function) {
    case None:
    case Linear: return x;
    case Relu: return x.clip(Clamp::relu());
    case Relu6: return x.clip(Clamp::relu6());
    case Sigmoid: return x.unary(Unary::Sigmoid);
    case Tanh: return x.unary(Unary::Tanh);
    case Abs: return x.unary(Unary::Abs);
    case Sign: return x.unary(Unary::Sign);
    case Softplus: return x.unary(Unary::Softplus);
    case Softsign: return x / (x.unary(Unary::Abs) + 1);
    case HardSwish: return x.unary(Unary::HardSwish);
    case HardSigmoid: return x.unary(Unary::HardSigmoid);
    case Swish: return x.unary(Unary::Swish);
    default: unsupported("we do not know the activation number ", static_cast<int>(function));
  }
}

}  // namespace ferry::mindspore
