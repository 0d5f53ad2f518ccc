// Reasoning about strided views without touching any element.
#pragma once

#include "ir/tensor.h"

namespace ferry {

// The first and the last element that a view reaches.
struct Extent {
  int64_t first;
  int64_t last;
};
Extent extentOf(const Ints& shape, const View& view);

// `outer` looks into the dense form of what `inner` shows. The result looks straight into inner's source, where strides
// can express that.
std::optional<View> mergeViews(const Ints& innerShape, const View& inner, const Ints& outerShape, const View& outer);

// The element type seen through a view of a dense tensor; nothing if its scales would vary along several axes.
std::optional<Element> elementThrough(const Element& element, const Ints& sourceShape, const Ints& shape,
                                      const View& view);

}  // namespace ferry
