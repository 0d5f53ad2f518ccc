#include "formats/onnx/read/attributes.h"

#include "formats/onnx/file.h"
#include "formats/onnx/tensors.h"

namespace ferry::onnx {
namespace {

constexpr HarmlessAttributes harmless[] = {
    // They repeat what the shapes or the operands say.
    {"Conv ConvInteger ConvTranspose DeformConv QLinearConv com.microsoft.FusedConv com.microsoft.QLinearConv",
     "kernel_shape"},
    {"GRU LSTM RNN com.microsoft.DynamicQuantizeLSTM", "hidden_size output_sequence"},
    {"Add And Div Equal Gemm Greater Less Mul Or Pow Sub Xor", "broadcast"},
    {"Attention", "q_num_heads kv_num_heads"},
    {"RotaryEmbedding com.microsoft.RotaryEmbedding", "num_heads"},
    {"BatchNormalization", "spatial"},
    {"Optional", "type"},
    {"QuantizeLinear", "output_dtype"},
    {"Split", "num_outputs"},
    {"com.microsoft.EmbedLayerNormalization com.microsoft.QEmbedLayerNormalization", "mask_index_type"},
    {"com.microsoft.GatherBlockQuantized", "bits"},
    {"ai.onnx.ml.LinearClassifier", "multi_class"},
    {"ai.onnx.ml.TreeEnsemble ai.onnx.ml.TreeEnsembleClassifier ai.onnx.ml.TreeEnsembleRegressor",
     "nodes_hitrates nodes_hitrates_as_tensor"},
    // They matter only in training, or to a runtime's memory.
    {"", "consumed_inputs"},
    {"BatchNormalization", "is_test momentum training_mode"},
    {"com.microsoft.MatMulBnb4", "training_mode"},
    {"Dropout", "is_test ratio seed"},
    // They let a runtime choose the precision of its sums, or leave results unsorted.
    {"GroupNormalization LayerNormalization RMSNormalization Range SimplifiedLayerNormalization", "stash_type"},
    {"Attention", "softmax_precision"},
    {"TopK", "sorted"},
    // They are for float8, which is refused.
    {"Cast CastLike QuantizeLinear", "saturate round_mode"},
    // They are read in the modes in which they apply.
    {"If Loop Scan SequenceMap", "then_branch else_branch body scan_output_axes scan_output_directions"},
    {"Add And Div Equal Greater Less Mul Or Pow Sub Xor", "axis"},
    {"Bernoulli RandomNormal RandomNormalLike RandomUniform RandomUniformLike", "seed"},
    {"MaxPool", "storage_order"},
    {"ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum "
     "ReduceSumSquare",
     "noop_with_empty_axes"},
    {"Resize", "antialias cubic_coeff_a extrapolation_value keep_aspect_ratio_policy nearest_mode"},
    {"SplitToSequence", "keepdims"},
    {"com.microsoft.Attention com.microsoft.MultiHeadAttention com.microsoft.QAttention",
     "mask_filter_value rotary_embedding_dim"},
    {"com.microsoft.FusedMatMul com.microsoft.TransposeMatMul", "transA transB transBatchA transBatchB"},
    {"com.microsoft.GroupQueryAttention", "q_norm_epsilon k_norm_epsilon qk_norm_epsilon rotary_interleaved"},
    // ONNX Runtime's kernel does not use it.
    {"com.microsoft.RotaryEmbedding", "scale"},
};

void fill(NodeAttribute& attribute, const AttributeProto& proto) {
  const AttributeProto::AttributeType type = proto.type();
  attribute.integers.assign(proto.ints().begin(), proto.ints().end());
  attribute.reals.assign(proto.floats().begin(), proto.floats().end());
  attribute.texts.assign(proto.strings().begin(), proto.strings().end());
  attribute.isList = type == AttributeProto::INTS || type == AttributeProto::FLOATS || type == AttributeProto::STRINGS;
  if (attribute.isList) return;
  // The oldest files give no type, and those written as proto3 leave out a zero.
  const bool isUntyped = type == AttributeProto::UNDEFINED;
  if (type == AttributeProto::INT || (isUntyped && proto.has_i())) attribute.integers = {proto.i()};
  if (type == AttributeProto::FLOAT || (isUntyped && proto.has_f())) attribute.reals = {proto.f()};
  if (type == AttributeProto::STRING || (isUntyped && proto.has_s())) attribute.texts = {proto.s()};
  if (proto.has_g()) attribute.texts = {proto.g().name()};
  if (proto.has_t())
    attribute.texts = {text(dtypeOf(proto.t().data_type()), Ints(proto.t().dims().begin(), proto.t().dims().end()))};
}

}  // namespace

NodeAttributes attributesOf(const SourceOp& source) {
  NodeAttributes attributes;
  for (const auto& [name, proto] : source.attributes) {
    fill(attributes.add(name), *proto);
    // ONNX reserves these names for the notes of tools.
    if (name.starts_with("__")) attributes.read(name);
  }
  attributes.excuse(source.op, harmless);
  return attributes;
}

}  // namespace ferry::onnx
