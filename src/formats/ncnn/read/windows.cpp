// Convolutions and pools. A variant is the number of spatial axes.
#include <algorithm>
#include <array>

#include "base/error.h"
#include "formats/ncnn/read/reading.h"
#include "ops/convolution.h"
#include "ops/formulas/adaptive_pool.h"
#include "ops/formulas/layers.h"
#include "ops/pooling.h"

namespace ferry::ncnn {
namespace {

// One number for each spatial axis, outermost first. The width's is the default of the others.
Ints perAxis(const NodeContext& n, std::array<std::string, 3> names, int64_t fallback) {
  const int64_t width = n.integer(names[2], fallback);
  Ints numbers;
  for (const std::string& name : std::span(names).last(n.variant<int>())) numbers.push_back(n.integer(name, width));
  return numbers;
}

Ints perAxis(const NodeContext& n, std::string_view stem, int64_t fallback) {
  return perAxis(n, {text(stem, "_d"), text(stem, "_h"), text(stem, "_w")}, fallback);
}

// With its channels and the layer's spatial axes. What a Mat of three axes lacks as a volume is the depth.
Expr asImage(const Reading& n, const Expr& x) {
  const int64_t rank = n.variant<int>() + 2;
  return rank == 5 && x->rank() == 4 ? x.unsqueeze({2}) : withRank(x, rank);
}

// The padding is as in the file, and so may hold the markers for `same`.
Window windowOf(const Reading& n) {
  Window window{perAxis(n, "stride", 1), perAxis(n, "dilation", 1),
                perAxis(n, {"pad_front", "pad_top", "pad_left"}, 0)};
  constexpr std::array names{"pad_behind", "pad_bottom", "pad_right"};
  for (const char* name : std::span(names).last(window.padBefore.size()))
    window.padAfter.push_back(n.integer(name, window.padBefore[window.padAfter.size()]));
  return window;
}

void clearPadding(Window& window) {
  window.padBefore = window.padAfter = Ints(window.strides.size(), 0);
  window.same = false;
}

void setSame(Window& window, const Ints& kernel) {
  clearPadding(window);
  window.check(kernel);
  window.same = true;
  const auto crops = [&](int64_t axis) { return window.strides[axis] > window.reach(axis, kernel[axis]) + 1; };
  if (!allEqual(kernel, 1) && std::ranges::any_of(sequence(0, std::ssize(kernel)), crops))
    unsupported("its padding may be negative, since its strides are longer than its kernel");
}

// Moves the window's padding into a step of its own. With `isLower`, the odd element of `same` comes first.
Expr paddedApart(const Expr& x, Window& window, const Ints& kernel, double fill, bool isLower) {
  window.check(kernel);
  Shape before{0, 0};
  Shape after{0, 0};
  for (size_t axis = 0; axis < kernel.size(); ++axis) {
    const auto [first, last] = window.padding(axis, x->shape()[axis + 2], kernel[axis]);
    before.push_back(isLower ? last : first);
    after.push_back(isLower ? first : last);
  }
  clearPadding(window);
  return x.pad(before, after, Pad::Mode::Constant, x.like(fill));
}

void loadConvolution(Loading& n) {
  if (n.flag("dynamic_weight")) return;
  const int64_t outputs = n.count("num_output");
  const Ints kernel = perAxis(n, "kernel", 0);
  n.tagged("weights", joined(Ints{outputs, n.remainingSize(joined(kernel, Ints{outputs}))}, kernel));
  if (n.flag("bias_term")) n.bare("bias", {outputs});
}

void loadScales(Loading& n, int64_t count) {
  const int64_t term = n.integer("int8_scale_term", 0);
  if (term == 0 || n.flag("dynamic_weight")) return;
  n.scalesOf("weights", count);
  n.bare("input_scale", {1});
  if (term > requantizes) n.bare("output_scale", {1});
}

void loadWithScales(Loading& n) {
  loadConvolution(n);
  loadScales(n, n.integer("num_output", 0));
}

void loadWithGroupScales(Loading& n) {
  loadConvolution(n);
  loadScales(n, n.integer("int8_scale_term", 0) % requantizes == 1 ? n.count("group", 1) : 1);
}

Values convolutionOperands(const Reading& n) {
  if (!n.flag("dynamic_weight")) return layerOperands(n, convWeights(n.array("weights")));
  n.attributes.excuse("num_output kernel_w kernel_h weight_data_size");
  Values operands{convWeights(withRank(n[1], n.variant<int>() + 3).squeeze({0}))};
  if (n.flag("bias_term")) operands.push_back(n[2].reshape({operands[0]->dim(0)}));
  return operands;
}

Expr convolution(const Reading& n) {
  const Values operands = convolutionOperands(n);
  const Ints kernel = kernelOf(operands[0]->type());
  // On a vector, a pointwise convolution is an inner product.
  const bool isFlat = n[0]->rank() == 2 && kernel == Ints{1, 1} && n[0]->dim(1) == operands[0]->dim(-1);
  Expr x = isFlat ? layerInput(n).unsqueeze({2, 3}) : asImage(n, layerInput(n));

  Conv op{.window = windowOf(n), .groups = n.integer("group", 1)};
  const Ints amounts = joined(op.window.padBefore, op.window.padAfter);
  const bool isLower = allEqual(amounts, sameLower);
  if (isLower || allEqual(amounts, unset)) setSame(op.window, kernel);
  if (const double fill = n.real("pad_value", 0); fill != 0 || isLower)
    x = paddedApart(x, op.window, kernel, fill, isLower);

  Expr y = activated(n, x.apply(op, operands));
  if (isFlat) y = flattened(y);
  return n.hasArray("output_scale") ? quantizedBy(n, "output_scale", y) : y;
}

Expr deconvolution(const Reading& n) {
  n.refuseFlags({"dynamic_weight"});
  const Values operands = convolutionOperands(n);
  const Ints kernel = kernelOf(operands[0]->type());
  const Ints growth = perAxis(n, {"output_pad_behind", "output_pad_bottom", "output_pad_right"}, 0);
  const Ints wanted = perAxis(n, "output", 0);
  ConvTranspose op{.window = windowOf(n), .groups = n.integer("group", 1)};
  const Ints amounts = joined(op.window.padBefore, op.window.padAfter);
  const bool isCut = std::ranges::max(amounts) > 0;
  if (!isCut) clearPadding(op.window);
  for (size_t axis = 0; axis < kernel.size(); ++axis) op.window.padAfter[axis] -= growth[axis];
  Expr y = asImage(n, n[0]).apply(op, operands);

  const bool isLower = !contains(amounts, unset) && contains(amounts, sameLower);
  if (!isCut && std::ranges::min(wanted) > 0 && (isLower || contains(amounts, unset)))
    for (int64_t axis = 2; axis < y->rank(); ++axis) {
      const Dim excess = y->dim(axis) - wanted[axis - 2];
      y = y.narrow(axis, isLower ? ceilDiv(excess, 2) : floorDiv(excess, 2), wanted[axis - 2]);
    }
  return activated(n, y);
}

// The runtime pads until the last window is whole, and keeps it even if it holds nothing else.
Expr poolRoundingUp(const Expr& x, Pool op) {
  Window& window = op.window;
  window.check(op.kernel);
  const Ints axes = sequence(0, std::ssize(op.kernel));
  op.roundsUp = !op.countsPadding && std::ranges::all_of(axes, [&](int64_t axis) {
    return window.padAfter[axis] + window.strides[axis] <= op.kernel[axis];
  });
  if (op.roundsUp) return x.apply(op);
  Shape tails{0, 0};
  for (const int64_t axis : axes)
    tails.push_back(floorMod(op.kernel[axis] - x->dim(axis + 2) - window.padBefore[axis] - window.padAfter[axis],
                             window.strides[axis]));
  if (op.kind == Pool::Max || op.countsPadding) {
    const Expr fill = x.like(op.kind == Pool::Max ? lowestOf(DType::Float32) : 0);
    return x.pad(Shape(tails.size(), 0), tails, Pad::Mode::Constant, fill).apply(op);
  }
  for (const int64_t axis : axes) window.padAfter[axis] += tails[axis + 2].value();
  return x.apply(op);
}

Expr pooling(const Reading& n) {
  if (n[0]->rank() < std::min(n.variant<int>() + 2, 4))
    unsupported("its input has no channels, and so its result depends on how the runtime packs that");
  const Expr x = asImage(n, n[0]);
  const bool isMax = n.member("pooling_type", Pooling::Average) == Pooling::Max;
  Pool op{.kind = isMax ? Pool::Max : Pool::Average, .kernel = perAxis(n, "kernel", 0), .window = windowOf(n)};
  op.countsPadding = n.flag("avgpool_count_include_pad") && !isMax;
  const PoolPadding mode = n.member("pad_mode", PoolPadding::SameLower);
  Shape wanted = shapeOf(perAxis(n, "out", 0));
  const bool isAdaptive = n.flag("adaptive_pooling");
  const Reduce::Kind kind = isMax ? Reduce::Max : Reduce::Mean;
  if (n.flag("global_pooling")) return x.reduce(kind, sequence(2, x->rank()), /*keepsAxes=*/false);
  if (isAdaptive) {
    for (int64_t axis = 0; axis < std::ssize(wanted); ++axis) {
      if (wanted[axis] == unset) wanted[axis] = x->dim(axis + 2);
      if (wanted[axis].upperBound() < 1) invalid("its result has the sizes ", wanted);
    }
    return pooledTo(x, kind, wanted);
  }
  if (mode == PoolPadding::RoundUp) return poolRoundingUp(x, op);
  if (mode == PoolPadding::RoundDown) return x.apply(op);

  // With `same`, an average leaves out only the padding of its parameters, which the runtime has not added.
  if (!isMax && !op.countsPadding && op.window.isPadded()) unsupported("it has amounts of padding beside `same`");
  setSame(op.window, op.kernel);
  op.countsPadding = !isMax;
  if (mode == PoolPadding::Same) return x.apply(op);
  const Expr whole = paddedApart(x, op.window, op.kernel, isMax ? lowestOf(DType::Float32) : 0, /*isLower=*/true);
  return whole.apply(op);
}

}  // namespace

std::vector<LayerType> windowLayers() {
  return {{"Convolution1D ConvolutionDepthWise1D", convolution, 1, loadConvolution},
          {"Convolution", convolution, 2, loadWithScales},
          {"ConvolutionDepthWise", convolution, 2, loadWithGroupScales},
          {"Convolution3D ConvolutionDepthWise3D", convolution, 3, loadConvolution},
          {"Deconvolution1D DeconvolutionDepthWise1D", deconvolution, 1, loadConvolution},
          {"Deconvolution DeconvolutionDepthWise", deconvolution, 2, loadConvolution},
          {"Deconvolution3D DeconvolutionDepthWise3D", deconvolution, 3, loadConvolution},
          {"Pooling1D", pooling, 1},
          {"Pooling", pooling, 2},
          {"Pooling3D", pooling, 3}};
}

}  // namespace ferry::ncnn
