// Convolutions and pools.
#include "ops/convolution.h"

#include <algorithm>
#include <array>

#include "formats/ncnn/write/spelling.h"
#include "formats/ncnn/write/weights.h"
#include "formats/ncnn/write/windows.h"
#include "ops/pooling.h"

namespace ferry::ncnn {
namespace {

// By whether they are transposed, have three spatial axes, and have groups.
constexpr std::string_view layers[2][2][2] = {
    {{"Convolution", "ConvolutionDepthWise"}, {"Convolution3D", "ConvolutionDepthWise3D"}},
    {{"Deconvolution", "DeconvolutionDepthWise"}, {"Deconvolution3D", "DeconvolutionDepthWise3D"}}};

// The runtime's own `same` crops where a stride is longer than its kernel.
Verdict checkSame(const Sliding& sliding) {
  for (size_t axis = 0; axis < sliding.kernel.size(); ++axis)
    if (sliding.window.same && sliding.window.strides[axis] > sliding.window.reach(axis, sliding.kernel[axis]))
      return cannotRun(Limit::Padding, "with this padding");
  return std::nullopt;
}

Spelled convolve(Speller& out, const Node& node, const Window& window, int64_t groups) {
  if (layoutOf(node.op()) != Layout::ChannelsFirst) return channelsLast();
  const bool isTransposed = node.is<ConvTranspose>();
  const Type& filter = node.input(1)->type();
  const int64_t rank = filter.rank();
  // With groups, the integer kernel has one scale for each.
  const bool hasInt8 = !isTransposed && rank < 5 && (groups == 1 || filter.dim(0) == groups);
  if (Verdict refusal = LayerWeights::check(node, hasInt8)) return *refusal;
  const Sliding sliding(node, window, kernelOf(filter));
  if (Verdict refusal = checkSame(sliding)) return *refusal;
  if (std::ranges::min(window.padBefore) < 0) return cannotRun(Limit::Padding, "with negative padding");

  const LayerWeights weights(out, node, movingAxis(rank, rank - 1, 1));
  const auto add = [&](Term* x, const Mat& result, const Sliding& how) {
    Attributes attributes{{"num_output", filter.dim(0).value()},
                          {"bias_term", weights.hasBias()},
                          {"weight_data_size", elementCount(filter.shape()).value()}};
    attributes.append_range(how.attributes(/*hasDilations=*/true));
    if (groups > 1) attributes.emplace_back("group", groups);
    if (weights.isInt8()) attributes.emplace_back("int8_scale_term", 1);
    if (how.window.same) attributes.emplace_back("pad_left", unset);
    constexpr std::array<std::string_view, 3> growths{"output_pad_right", "output_pad_bottom", "output_pad_behind"};
    const Ints& after = how.window.padAfter;
    for (size_t back = 0; isTransposed && back < after.size(); ++back)
      attributes.emplace_back(growths.at(back), std::max<int64_t>(-after[after.size() - 1 - back], 0));
    const std::string_view type = layers[isTransposed][how.kernel.size() == 3][groups > 1];
    return weights.finish(layer(out, result, type, weights.operands(x), attributes), 0);
  };
  return slide(out, node, weights.input(), sliding, isTransposed ? std::nullopt : std::optional(0.0), add);
}

Spelled conv(Speller& out, const Node& node) {
  return convolve(out, node, node.as<Conv>()->window, node.as<Conv>()->groups);
}

Spelled convTranspose(Speller& out, const Node& node) {
  return convolve(out, node, node.as<ConvTranspose>()->window, node.as<ConvTranspose>()->groups);
}

Spelled pool(Speller& out, const Node& node) {
  const Pool& op = *node.as<Pool>();
  if (op.layout != Layout::ChannelsFirst) return channelsLast();
  if (!op.activation.isNone()) return cannotRun(Limit::Activation, "with an activation");
  if (op.window.isDilated()) return cannotRun(Limit::Dilation, "with dilation");
  // The runtime's own rounding keeps more windows.
  if (op.roundsUp) return cannotRun(Limit::Attribute, "with its size rounded up");
  const bool isMax = op.kind == Pool::Max;
  const Sliding sliding(node, op.window, op.kernel);
  if (Verdict refusal = checkSame(sliding)) return *refusal;
  if (sliding.window.same && !isMax && !op.countsPadding) return cannotRun(Limit::Padding, "with this padding");

  const auto add = [&](Term* x, const Mat& result, const Sliding& how) {
    Attributes attributes{{"pooling_type", isMax ? Pooling::Max : Pooling::Average},
                          {"pad_mode", how.window.same ? PoolPadding::Same : PoolPadding::RoundDown}};
    attributes.append_range(how.attributes(/*hasDilations=*/false));
    if (!isMax) attributes.emplace_back("avgpool_count_include_pad", op.countsPadding || !how.window.isPadded());
    return layer(out, result, how.kernel.size() == 3 ? "Pooling3D" : "Pooling", {x}, attributes);
  };
  const std::optional<double> fill = isMax ? std::optional(lowestOf(DType::Float32)) : std::nullopt;
  return slide(out, node, operand(out, node.input()), sliding, fill, add);
}

}  // namespace

std::vector<Spelling> convolutionSpellings() {
  return {{&kindOf<Conv>, conv}, {&kindOf<ConvTranspose>, convTranspose}, {&kindOf<Pool>, pool}};
}

}  // namespace ferry::ncnn
