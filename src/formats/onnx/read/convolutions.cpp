// ONNX's convolution weights are [out, in / groups, kernel...], and a transposed one's [in, out / groups, kernel...].
#include "formats/onnx/read/windows.h"
#include "ops/convolution.h"
#include "ops/sampling.h"

namespace ferry::onnx {
namespace {

Values weightsAndBias(const Reading& n, Value* weights) {
  return n.hasData(2) ? Values{weights, n[2]} : Values{weights};
}

Expr conv(const Reading& n) {
  const Expr weights = convWeights(n[1]);
  const Ints kernel = kernelOf(weights->type());
  const Conv op{.window = windowOf(n, n[0]->shape(), kernel), .groups = n.integer("group", 1)};
  return withoutSkippedStart(n, n[0], kernel).apply(op, weightsAndBias(n, weights));
}

Window transposedWindow(const Reading& n, const Ints& kernel) {
  Window window = listedWindow(n, kernel);
  const Ints extra = n.ints("output_padding", Ints(kernel.size()));
  const Ints wanted = n.ints("output_shape");  // perhaps with the batch and the channels in front
  if (extra.size() != kernel.size() || (!wanted.empty() && wanted.size() < kernel.size()))
    invalid("its output_padding or output_shape does not suit the kernel ", kernel);
  const AutoPad mode = autoPadOf(n);
  for (size_t axis = 0; axis < kernel.size(); ++axis) {
    const Dim stride = window.strides[axis];
    const Dim reach = Dim(window.reach(axis, kernel[axis])) + extra[axis];
    Dim total = Dim(window.padBefore[axis]) + window.padAfter[axis];
    if (!wanted.empty() || isSame(mode)) {
      const Dim& size = n[0]->dim(static_cast<int64_t>(axis) + 2);
      total = wanted.empty() ? max(reach - stride, 0)
                             : (size - 1) * stride + reach - wanted[wanted.size() - kernel.size() + axis];
      window.padBefore[axis] = floorDiv(max(total, 0) + (mode == AutoPad::SameUpper ? 0 : 1), 2).value();
    }
    window.padAfter[axis] = (total - window.padBefore[axis] - extra[axis]).value();
  }
  return window;
}

Expr convTranspose(const Reading& n) {
  const int64_t groups = n.integer("group", 1);
  const Expr weights = convTransposeWeights(n[1], groups);
  const ConvTranspose op{.window = transposedWindow(n, kernelOf(weights->type())), .groups = groups};
  return n[0].apply(op, weightsAndBias(n, weights));
}

Expr deformConv(const Reading& n) {
  n.keep(Keep::Always);
  const Expr weights = convWeights(n[1]);
  Values operands{weights, n[2], n.hasData(3) ? n[3] : filled(n.b, {weights->dim(0)}, 0, weights->element())};
  if (n.hasData(4)) operands.push_back(n[4]);
  const Window window = listedWindow(n, kernelOf(weights->type()));
  return n[0].apply(DeformConv{window, n.integer("group", 1), n.integer("offset_group", 1)}, operands);
}

Expr readCol2Im(const Reading& n) {
  const Ints kernel = n.ints(2);
  return columnsToImage(n[0], n.extents(1), kernel, listedWindow(n, kernel));
}

}  // namespace

Respellings convolutionRespellings() {
  static const Respelling rows[] = {
      {"Col2Im", readCol2Im},
      {"Conv", conv, Keep::Never},
      {"ConvTranspose", convTranspose, Keep::Never},
      {"DeformConv", deformConv},
  };
  return rows;
}

}  // namespace ferry::onnx
