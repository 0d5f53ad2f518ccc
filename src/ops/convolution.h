// Convolutions over one, two or three spatial axes. In either layout the weights are [out, kernel..., in / groups].
#pragma once

#include "ops/attributes/clamp.h"
#include "ops/attributes/window.h"

namespace ferry {

// Conv(x, weights) or Conv(x, weights, bias[out]). Depthwise is groups = in.
struct Conv {
  static constexpr std::string_view name = "Conv";
  Layout layout = Layout::ChannelsFirst;
  Window window;
  int64_t groups = 1;
  Clamp activation;
  // With one input channel: the source ran its depthwise kernel, whose integers need not round like the other's.
  bool wasDepthwise = false;

  void fields(Fields& field);
  Traits traits() const { return {.isLayer = true}; }
  Type infer(Operands operands) const;
  void evaluate(Tensors inputs, Results results) const;
};

// The same operands. Each input element adds a copy of the kernel, `strides` apart; the window's padding is then cut
// from the edges, and negative padding adds zeros there (before the bias). `same` is never set.
struct ConvTranspose {
  static constexpr std::string_view name = "ConvTranspose";
  Layout layout = Layout::ChannelsFirst;
  Window window;
  int64_t groups = 1;
  Clamp activation;

  void fields(Fields& field);
  Traits traits() const { return {.isLayer = true}; }
  Type infer(Operands operands) const;
  void evaluate(Tensors inputs, Results results) const;
};

}  // namespace ferry
