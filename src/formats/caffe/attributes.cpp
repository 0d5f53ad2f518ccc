#include "formats/caffe/attributes.h"

namespace ferry::caffe {
namespace {

// A field that our schema leaves out has its name in a prototxt and its number in a .caffemodel, so both are listed.
constexpr HarmlessAttributes harmless[] = {
    // They matter only in training, or choose a kernel.
    {"", "engine sigmoid_param tanh_param"},
    {"Convolution Deconvolution", "weight_filler #7 bias_filler #8 #15 force_nd_im2col #17"},
    {"InnerProduct", "weight_filler #3 bias_filler #4"},
    {"Embed", "weight_filler #4 bias_filler #5"},
    {"LSTM RNN", "weight_filler #2 bias_filler #3 debug_info #4"},
    {"Bias Scale", "filler #3 bias_filler #5"},
    {"PReLU", "filler #1"},
    {"Normalize", "scale_filler #2"},
    {"BatchNorm", "moving_average_fraction #2 scale_filler bias_filler"},
    {"Eltwise", "stable_prod_grad #3"},
    {"LRN SPP", "#6"},
    {"Pooling", "#11"},
    {"ReLU", "#2"},
    {"Softmax", "#1"},
    // They make Caffe write or show its results as well.
    {"DetectionOutput", "save_output_param #5 visualize #10 visualize_threshold #11 save_file #12"},
    // They repeat what the blobs say.
    {"BatchNorm", "scale_bias"},
    {"Embed", "input_dim"},
    // They are read in the modes in which they apply.
    {"", "phase"},
    {"Bias Scale", "axis num_axes"},
    {"Convolution Deconvolution Pooling", "kernel_size pad stride"},
    {"DetectionOutput", "variance_encoded_in_target"},
    {"Dropout", "dropout_ratio"},
    {"Eltwise", "coeff"},
    {"LRN", "k"},
    {"MVN", "eps"},
    {"Pooling", "round_mode ceil_mode pad_h pad_w stride_h stride_w"},
    {"PriorBox", "flip"},
};

}  // namespace

NodeAttributes attributesOf(const Message& layer, const LayerType& type,
                            const std::vector<std::string>& unknownFields) {
  NodeAttributes attributes;
  layer.child(type.parameters).addFields(attributes);
  layer.addUnknownFields(attributes, "layer.");
  if (layer.has("phase")) attributes.add("phase").texts = {layer.text("phase")};
  const std::string ownPrefix = text(type.parameters, ".");
  for (const std::string& path : unknownFields) {
    // The rest of these are learning rates, and shapes that the parameters imply.
    if (path.starts_with("param[") || path.starts_with("blobs[")) continue;
    const std::string name = path.starts_with(ownPrefix) ? path.substr(ownPrefix.size()) : path;
    if (!attributes.isSet(name)) attributes.add(name);
  }
  attributes.excuse(type.name, harmless);
  return attributes;
}

}  // namespace ferry::caffe
