// What the lowerings of convolutions and pools share.
#pragma once

#include "ops/attributes/window.h"
#include "ops/formulas/expr.h"

namespace ferry {

// A Conv, ConvTranspose or Pool, taken apart so that a rule can change some parts and add it again.
struct Windowed {
  Windowed(Builder& b, const Node& node);

  Shape sizes() const { return spatialSizes(layout, x->shape()); }
  int64_t axisOf(size_t spatial) const { return spatialAxes(layout, x->rank())[spatial]; }
  int64_t channels() const { return channelAxis(layout, x->rank()); }

  // Moves the window's padding into a Pad of x. Null pads with zero.
  void padExplicitly(Value* fill = nullptr);
  // Along one spatial axis of x, what one tap of the kernel sees at each position. There must be no padding.
  Expr tap(size_t spatial, int64_t index) const;
  // Forgets one spatial axis in `window` and `kernel`, or gives them a first one of size 1.
  void dropAxis(size_t spatial);
  void addUnitAxis();

  Expr add() const;

  Op op;  // its own layout, window and kernel are out of date
  Layout layout;
  Window window;
  Ints kernel;
  Expr x;
  Values others;  // weights and bias
};

// The node's op in another layout, between two Transposes. Nothing if it has that layout already.
Values inLayout(Builder& b, const Node& node, Layout layout);

// x padded along its spatial axes; negative amounts crop.
Expr padSpatially(const Expr& x, Layout layout, const Shape& before, const Shape& after, Value* fill = nullptr);

// With `step` - 1 zeros after each element along the axis.
Expr spreadOut(const Expr& x, int64_t axis, int64_t step);

}  // namespace ferry
