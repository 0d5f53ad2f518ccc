#include "rewrite/axes/spatial.h"

#include "base/error.h"
#include "ops/convolution.h"
#include "ops/pooling.h"

namespace ferry {
namespace {

const Window& windowOf(const Node& node) {
  if (const auto* pool = node.as<Pool>()) return pool->window;
  return node.is<Conv>() ? node.as<Conv>()->window : node.as<ConvTranspose>()->window;
}

template <class T>
T placed(T op, const Windowed& parts) {
  op.layout = parts.layout;
  op.window = parts.window;
  return op;
}

// Scales can follow a rearranged operand only if it is a constant, and the rules keep its first axis.
bool canRearrange(const Value* operand) {
  const Element& element = operand->element();
  return !element.isPerAxis() || (operand->constant() && element.quantization->axis == 0);
}

}  // namespace

Windowed::Windowed(Builder& b, const Node& node)
    : op(node.op()),
      layout(layoutOf(op).value_or(Layout::ChannelsLast)),
      window(windowOf(node)),
      kernel(node.is<Pool>() ? node.as<Pool>()->kernel : kernelOf(node.input(1)->type())),
      x(b, node.input()),
      others(node.inputs().begin() + 1, node.inputs().end()) {
  for (const Value* operand : node.inputs())
    if (!canRearrange(operand)) unsupported("an input has scales along an axis other than the output channels");
}

void Windowed::padExplicitly(Value* fill) {
  Shape before;
  Shape after;
  for (size_t axis = 0; axis < kernel.size(); ++axis) {
    const auto [front, back] = window.padding(axis, sizes()[axis], kernel[axis]);
    before.push_back(front);
    after.push_back(back);
  }
  x = padSpatially(x, layout, before, after, fill);
  window.padBefore = window.padAfter = Ints(kernel.size(), 0);
  window.same = false;
}

Expr Windowed::tap(size_t spatial, int64_t index) const {
  Slice slice = sliceOf(x->shape(), {});
  const int64_t axis = axisOf(spatial);
  slice.begin[axis] = index * window.dilations[spatial];
  slice.shape[axis] = window.count(spatial, x->dim(axis), kernel[spatial]);
  slice.steps[axis] = window.strides[spatial];
  return slice.shape == x->shape() ? x : x.apply(slice);
}

void Windowed::dropAxis(size_t spatial) {
  for (Ints* list : {&kernel, &window.strides, &window.dilations, &window.padBefore, &window.padAfter})
    list->erase(list->begin() + static_cast<ptrdiff_t>(spatial));
}

void Windowed::addUnitAxis() {
  for (Ints* list : {&kernel, &window.strides, &window.dilations}) list->insert(list->begin(), 1);
  for (Ints* list : {&window.padBefore, &window.padAfter}) list->insert(list->begin(), 0);
}

Expr Windowed::add() const {
  if (const auto* conv = op.as<Conv>()) return x.apply(placed(*conv, *this), others);
  if (const auto* conv = op.as<ConvTranspose>()) return x.apply(placed(*conv, *this), others);
  Pool pool = placed(*op.as<Pool>(), *this);
  pool.kernel = kernel;
  return x.apply(pool);
}

Values inLayout(Builder& b, const Node& node, Layout layout) {
  const Layout now = layoutOf(node.op()).value_or(layout);
  if (now == layout) return {};
  const Ints order = layoutChange(now, layout, node.input()->rank());
  const Values others(node.inputs().begin() + 1, node.inputs().end());
  return {
      Expr(b, node.input()).transpose(order).apply(withLayout(node.op(), layout), others).transpose(inverse(order))};
}

Expr padSpatially(const Expr& x, Layout layout, const Shape& before, const Shape& after, Value* fill) {
  return x.pad(imageShape(layout, 0, 0, before), imageShape(layout, 0, 0, after), Pad::Mode::Constant, fill);
}

Expr spreadOut(const Expr& x, int64_t axis, int64_t step) {
  if (step == 1) return x;
  Shape shape = x->shape();
  const Shape runs{elementCount(part(shape, 0, axis + 1)), elementCount(part(shape, axis + 1, x->rank()))};
  shape[axis] = shape[axis] * step;
  return x.reshape(runs).pad({0, 0}, {0, runs[1] * (step - 1)}).reshape(shape);
}

}  // namespace ferry
