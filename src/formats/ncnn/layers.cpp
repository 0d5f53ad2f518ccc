#include "formats/ncnn/layers.h"

#include <algorithm>
#include <array>
#include <map>

#include "base/text.h"
#include "base/words.h"

namespace ferry::ncnn {
namespace {

struct Keys {
  std::string_view layers;
  std::string_view names;  // of the keys from `first` on, with a dash for one that is not in use
  int64_t first = 0;
};

constexpr std::string_view convolutions =
    "Convolution Convolution1D Convolution3D ConvolutionDepthWise ConvolutionDepthWise1D ConvolutionDepthWise3D "
    "Deconvolution Deconvolution1D Deconvolution3D DeconvolutionDepthWise DeconvolutionDepthWise1D "
    "DeconvolutionDepthWise3D";

// The first row that has a layer's key holds.
constexpr auto keys = std::to_array<Keys>({
    {"Deconvolution3D DeconvolutionDepthWise3D",
     "output_pad_right output_pad_bottom output_pad_behind - - - - output_w output_h output_d", 18},
    {"Deconvolution Deconvolution1D DeconvolutionDepthWise DeconvolutionDepthWise1D",
     "output_pad_right output_pad_bottom output_w output_h - - - - - - dynamic_weight", 18},
    {convolutions,
     "num_output kernel_w dilation_w stride_w pad_left bias_term weight_data_size group int8_scale_term "
     "activation_type activation_params kernel_h dilation_h stride_h pad_top pad_right pad_bottom pad_behind pad_value "
     "dynamic_weight - kernel_d dilation_d stride_d pad_front"},
    {"Pooling Pooling1D Pooling3D",
     "pooling_type kernel_w stride_w pad_left global_pooling pad_mode avgpool_count_include_pad adaptive_pooling out_w "
     "- - kernel_h stride_h pad_top pad_right pad_bottom pad_behind - out_h - - kernel_d stride_d pad_front - - - - "
     "out_d"},
    {"Input MemoryData Reshape", "w h c - - - - - - - - d"},
    {"BatchNorm", "channels eps"},
    {"Bias", "bias_data_size"},
    {"BinaryOp", "op_type with_scalar b"},
    {"Cast", "type_from type_to"},
    {"CELU ELU", "alpha"},
    {"Clip", "min max"},
    {"Concat CumulativeSum GLU", "axis"},
    {"CopyTo Crop", "woffset hoffset coffset - - - - - - starts - axes - doffset"},
    {"Crop",
     "outw outh outc woffset2 hoffset2 coffset2 - ends - - - outd doffset2 - - - starts_expr ends_expr axes_expr", 3},
    {"Dequantize Quantize", "scale_data_size bias_data_size"},
    {"Dropout", "scale"},
    {"Einsum", "equation"},
    {"Eltwise", "op_type coeffs"},
    {"Embed", "num_output input_dim bias_term weight_data_size"},
    {"Embed Gemm MultiHeadAttention SDPA", "int8_scale_term", 18},
    {"Exp Log", "base scale shift"},
    {"ExpandDims", "expand_w expand_h expand_c axes - - - - - - - expand_d"},
    {"Flip", "axes"},
    {"GELU", "fast_gelu"},
    {"Gemm",
     "alpha beta transA transB constantA constantB constantC constantM constantN constantK constant_broadcast_type_C "
     "output_N1M output_elempack output_elemtype output_transpose - - - - - constant_TILE_M constant_TILE_N "
     "constant_TILE_K"},
    {"GridSample", "sample_type padding_mode align_corner permute_fusion"},
    {"GroupNorm", "group channels eps affine"},
    {"GRU LSTM RNN", "num_output weight_data_size direction hidden_size - - - - int8_scale_term"},
    {"HardSigmoid HardSwish", "alpha beta"},
    {"InnerProduct",
     "num_output bias_term weight_data_size - - - - - int8_scale_term activation_type activation_params"},
    {"InstanceNorm", "channels eps affine"},
    {"Interp",
     "resize_type height_scale width_scale output_height output_width dynamic_target_size align_corner - - size_expr"},
    {"LayerNorm RMSNorm", "affine_size eps affine"},
    {"LRN", "region_type local_size alpha beta bias"},
    {"MatMul", "transB"},
    {"MemoryData", "load_type", 21},
    {"MultiHeadAttention", "embed_dim num_heads weight_data_size kdim vdim"},
    {"MultiHeadAttention SDPA", "attn_mask scale kv_cache", 5},
    {"Normalize", "across_spatial channel_shared eps scale_data_size across_channel - - - - eps_mode"},
    {"Padding", "top bottom left right type value per_channel_pad_data_size front behind"},
    {"Permute", "order_type"},
    {"PixelShuffle", "upscale_factor mode"},
    {"Power", "power scale shift"},
    {"PReLU", "num_slope"},
    {"Reduction", "operation reduce_all coeff axes keepdims fixbug0"},
    {"ReLU", "slope"},
    {"Reorg", "stride mode"},
    {"Requantize", "scale_in_data_size scale_out_data_size bias_data_size activation_type activation_params"},
    {"Reshape", "shape_expr - - - - - input_batch_axis output_batch_axis", 6},
    {"RotaryEmbed", "interleaved"},
    {"Scale", "scale_data_size bias_term"},
    {"SELU", "alpha lambda"},
    {"Shrink", "bias lambd"},
    {"ShuffleChannel", "group reverse"},
    {"Slice", "slices axis indices"},
    {"Softmax", "axis fixbug0"},
    {"Squeeze", "squeeze_w squeeze_h squeeze_c axes - - - - - - - squeeze_d"},
    {"Threshold", "threshold"},
    {"Tile", "axis tiles repeats"},
    {"UnaryOp", "op_type"},
    {"*", "shape_hints featmask", 30},
});

using KeyNames = std::array<std::string, keyCount>;

// All layers without a row of their own share the entry "*".
const KeyNames& keyNamesOf(std::string_view layer) {
  static std::map<std::string, KeyNames, std::less<>> known;
  if (const auto found = known.find(layer); found != known.end()) return found->second;
  if (std::ranges::none_of(keys, [&](const Keys& row) { return hasWord(row.layers, layer); })) return keyNamesOf("*");
  KeyNames& names = known[std::string(layer)];
  for (const Keys& row : keys) {
    if (row.layers != "*" && !hasWord(row.layers, layer)) continue;
    int64_t key = row.first;
    for (const std::string& name : splitAt(' ', row.names)) {
      if (name != "-" && names.at(key).empty()) names.at(key) = name;
      ++key;
    }
  }
  return names;
}

}  // namespace

std::optional<int64_t> keyOf(std::string_view layer, std::string_view name) {
  const KeyNames& names = keyNamesOf(layer);
  const auto found = std::ranges::find(names, name);
  return found == names.end() ? std::nullopt : std::optional<int64_t>(found - names.begin());
}

const std::string& nameOfKey(std::string_view layer, int64_t key) { return keyNamesOf(layer).at(key); }

Tensor tableOf(const Element& bytes) {
  const Tensor codes = Tensor::ofInts(DType::UInt8, {tableSize}, sequence(0, tableSize));
  return codes.relabelled(bytes, {tableSize}).converted(DType::Float32);
}

std::vector<std::string_view> axisNames(int64_t rank) {
  if (rank == mostAxes) return {"c", "d", "h", "w"};
  const std::vector<std::string_view> three{"c", "h", "w"};
  return {three.end() - rank, three.end()};
}

// They are numbered in the lexical order of their permutations.
std::vector<Ints> permuteOrders(int64_t rank) {
  std::vector<Ints> orders{sequence(0, rank)};
  for (Ints order = orders[0]; std::ranges::next_permutation(order).found;) orders.push_back(order);
  return orders;
}

Ints gateOrder(Recurrent::Kind kind) {
  if (kind == Recurrent::Lstm) return {0, 2, 1, 3};
  return kind == Recurrent::Gru ? Ints{1, 0, 2} : Ints{0};
}

std::string weightsFileOf(std::string_view param) {
  constexpr std::string_view extension = ".param";
  if (hasExtension(param, extension)) param.remove_suffix(extension.size());
  return text(param, ".bin");
}

}  // namespace ferry::ncnn
