#include "ops/pooling.h"

#include "base/error.h"
#include "ops/checks/layers.h"
#include "ops/kernels/window_kernel.h"

namespace ferry {

void Pool::fields(Fields& field) {
  layoutField(field, layout);
  field("kernel", kernel);
  window.fields(field);
  field("roundsUp", roundsUp);
  field("countsPadding", countsPadding);
  activation.fields(field);
}

Type Pool::infer(Operands operands) const {
  checkAlike(operands, 1, 1);
  const Type& x = operands[0];
  Shape sizes = spatialSizes(layout, x.shape());
  if (kernel.size() != sizes.size()) invalid("its kernel ", kernel, " does not suit an input of shape ", x.shape());
  window.check(kernel);
  for (size_t axis = 0; axis < sizes.size(); ++axis)
    sizes[axis] = window.count(axis, sizes[axis], kernel[axis], roundsUp);
  return x.withShape(imageShape(layout, x.dim(0), x.dim(channelAxis(layout, x.rank())), sizes));
}

void Pool::evaluate(Tensors inputs, Results results) const { pool(*this, inputs[0], results[0]); }

std::vector<Op> poolingOps() {
  return {Pool{.kind = Pool::Max, .window = Window::plain(2)}, Pool{.kind = Pool::Average, .window = Window::plain(2)}};
}

}  // namespace ferry
