#include "formats/caffe/reading.h"

#include <algorithm>

#include "base/error.h"

namespace ferry::caffe {

Reading::Reading(const Translation& t, size_t bottomCount, int variant, bool keepsState)
    : NodeContext(t.b, {t.inputs.begin(), t.inputs.begin() + static_cast<ptrdiff_t>(bottomCount)}, t.attributes,
                  t.outputCount, variant),
      translation(t),
      keepsState(keepsState),
      blobs(t.inputs.begin() + static_cast<ptrdiff_t>(bottomCount), t.inputs.end()) {}

Expr Reading::blob(size_t index, const Shape& shape) const {
  if (index >= blobs.size())
    invalid(
        "its weights are missing: the .caffemodel must lie beside the prototxt, and have a layer of this name, which "
        "no earlier layer may share");
  usedBlobs = std::max(usedBlobs, index + 1);
  // A dynamic size is whatever the weights say.
  Shape sizes = shape;
  if (const auto dynamic = std::ranges::find_if_not(sizes, &Dim::isStatic); dynamic != sizes.end()) *dynamic = -1;
  return Expr(b, blobs[index]).reshape(sizes);
}

}  // namespace ferry::caffe
