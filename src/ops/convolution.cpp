#include "ops/convolution.h"

#include "base/error.h"
#include "ops/checks/layers.h"
#include "ops/kernels/layer_kernel.h"
#include "ops/kernels/window_kernel.h"

namespace ferry {
namespace {

void convolutionFields(Fields& field, Layout& layout, Window& window, int64_t& groups, Clamp& activation) {
  layoutField(field, layout);
  window.fields(field);
  field("groups", groups);
  activation.fields(field);
}

void checkOperands(Operands operands, Layout layout, int64_t groups) {
  checkFloats(operands, 2, 3);
  const Type& x = operands[0];
  const Type& weights = operands[1];
  checkRank("weights", weights, x.rank());
  if (groups < 1 || provablyDifferent(floorMod(weights.dim(0), groups), 0))
    invalid("its ", weights.dim(0), " output channels do not form ", groups, " groups");
  const Dim& channels = x.dim(channelAxis(layout, x.rank()));
  if (provablyDifferent(channels, weights.dim(-1) * groups))
    invalid("its input has ", channels, " channels and its weights expect ", weights.dim(-1) * groups);
  if (operands.size() > 2) checkShape("bias", operands[2], {weights.dim(0)});
}

}  // namespace

void Conv::fields(Fields& field) {
  convolutionFields(field, layout, window, groups, activation);
  field("wasDepthwise", wasDepthwise);
}

Type Conv::infer(Operands operands) const {
  Shape sizes = spatialSizes(layout, operands[0].shape());
  checkOperands(operands, layout, groups);
  const Ints kernel = kernelOf(operands[1]);
  window.check(kernel);
  for (size_t axis = 0; axis < sizes.size(); ++axis) sizes[axis] = window.count(axis, sizes[axis], kernel[axis]);
  return operands[0].withShape(imageShape(layout, operands[0].dim(0), operands[1].dim(0), sizes));
}

void Conv::evaluate(Tensors inputs, Results results) const {
  results[0] = PackedLayer(*this, inputs[0].type(), inputs.subspan(1))(inputs[0]).converted(results[0].element());
}

void ConvTranspose::fields(Fields& field) { convolutionFields(field, layout, window, groups, activation); }

Type ConvTranspose::infer(Operands operands) const {
  Shape sizes = spatialSizes(layout, operands[0].shape());
  checkOperands(operands, layout, groups);
  const Ints kernel = kernelOf(operands[1]);
  window.check(kernel, true);
  if (window.same) invalid("its padding is not spelled out");
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    const Dim whole = (sizes[axis] - 1) * window.strides[axis] + window.reach(axis, kernel[axis]);
    sizes[axis] = whole - window.padBefore[axis] - window.padAfter[axis];
    if (sizes[axis].upperBound() < 0) invalid("its padding cuts more than the ", whole, " elements of an axis");
  }
  return operands[0].withShape(imageShape(layout, operands[0].dim(0), operands[1].dim(0), sizes));
}

void ConvTranspose::evaluate(Tensors inputs, Results results) const { convolve(*this, inputs, results[0]); }

std::vector<Op> convolutionOps() {
  return {Conv{.window = Window::plain(2)}, ConvTranspose{.window = Window::plain(2)}};
}

}  // namespace ferry
