// Convolutions and pools. A variant is the number of spatial axes, where the weights do not show it.
#include "formats/pytorch/ops/table.h"
#include "ops/convolution.h"
#include "ops/formulas/adaptive_pool.h"
#include "ops/formulas/layers.h"
#include "ops/indexing.h"
#include "ops/pooling.h"

namespace ferry::pytorch {
namespace {

// PyTorch takes one image without a batch axis too.
Expr onBatch(const Reading& n, int64_t batchedRank, const Op& op, const Values& others = {}) {
  if (n[0]->rank() == batchedRank) return n[0].apply(op, others);
  return n[0].unsqueeze({0}).apply(op, others).squeeze({0});
}

Window windowOf(const Reading& n, const Ints& kernel, const Ints& defaultStrides) {
  const auto count = std::ssize(kernel);
  Window window = Window::plain(count);
  window.strides = n.perAxis("stride", count, defaultStrides);
  window.dilations = n.perAxis("dilation", count, {1});
  const Argument* padding = n.find("padding");
  if (padding && !padding->isList && n.item("padding").kind == Item::Text)
    window.same = n.choice<bool>("padding", {"valid", "same"});
  else
    window.padBefore = window.padAfter = n.perAxis("padding", count, {0});
  window.check(kernel);
  return window;
}

// The variant says whether it is transposed, unless an argument does.
Expr convolution(const Reading& n) {
  const bool isTransposed = n.flag("transposed", n.variant<bool>());
  const int64_t groups = n.integer("groups", 1);
  const Expr weights = isTransposed ? convTransposeWeights(n["weight"], groups) : convWeights(n["weight"]);
  const Values operands = n.find("bias") ? Values{weights, n["bias"]} : Values{weights};
  Window window = windowOf(n, kernelOf(weights->type()), {1});
  const Ints extra = n.perAxis("output_padding", weights->rank() - 2, {0});
  if (!isTransposed) return onBatch(n, weights->rank(), Conv{.window = window, .groups = groups}, operands);
  for (size_t axis = 0; axis < extra.size(); ++axis)
    window.padAfter[axis] = (Dim(window.padAfter[axis]) - extra[axis]).value();
  return onBatch(n, weights->rank(), ConvTranspose{.window = window, .groups = groups}, operands);
}

Expr pool(const Reading& n, Pool::Kind kind) {
  const int count = n.variant<int>();
  Pool op{.kind = kind, .kernel = n.perAxis("kernel_size", count, {}), .roundsUp = n.flag("ceil_mode")};
  op.window = windowOf(n, op.kernel, op.kernel);
  op.countsPadding = kind == Pool::Average && n.flag("count_include_pad", true) && op.window.isPadded();
  return onBatch(n, count + 2, op);
}

Expr adaptivePool(const Reading& n, Reduce::Kind kind) {
  const int64_t count = n.variant<int>();
  Shape wanted = n.sizes("output_size");
  if (wanted.size() == 1) wanted.resize(count, Dim(wanted[0]));
  if (std::ssize(wanted) != count || n[0]->rank() <= count)
    invalid("its output_size ", wanted, " does not suit ", n[0]->type());
  return pooledTo(n[0], kind, wanted);
}

Expr maxPool(const Reading& n) { return pool(n, Pool::Max); }
Expr averagePool(const Reading& n) { return pool(n, Pool::Average); }
Expr adaptiveMaxPool(const Reading& n) { return adaptivePool(n, Reduce::Max); }
Expr adaptiveAveragePool(const Reading& n) { return adaptivePool(n, Reduce::Mean); }

// A window reads padding from one more element after the image.
Expr imageToColumns(const Reading& n) {
  const Ints kernel = n.perAxis("kernel_size", 2, {});
  const int64_t rank = n[0]->rank();
  const Shape sizes = part(n[0]->shape(), rank - 2, rank);
  const Shape planes = part(n[0]->shape(), 0, rank - 2);
  const Expr positions = windowPositions(n.b, sizes, kernel, windowOf(n, kernel, {1}));
  const Expr flat = n[0].reshape({elementCount(planes), elementCount(sizes)}).pad({0, 0}, {0, 1});
  const Shape columns{n[0]->dim(-3) * product(kernel), positions->dim(1) * positions->dim(2)};
  return flat.apply(Gather{1}, {positions.reshape({-1})}).reshape(joined(part(planes, 0, rank - 3), columns));
}

Expr readCol2Im(const Reading& n) {
  const Ints kernel = n.perAxis("kernel_size", 2, {});
  const Expr columns = n[0].reshape(padded(n[0]->shape(), 3));
  const Expr image = columnsToImage(columns, n.sizes("output_size"), kernel, windowOf(n, kernel, {1}));
  return n[0]->rank() == 2 ? image.squeeze({0}) : image;
}

}  // namespace

Rows windowRows() {
  static const Row rows[] = {
      {"conv1d conv2d conv3d convolution", convolution, 0},
      {"conv_transpose1d conv_transpose2d conv_transpose3d", convolution, 1},
      {"max_pool1d", maxPool, 1},
      {"max_pool2d max_pool2d_with_indices", maxPool, 2},
      {"max_pool3d max_pool3d_with_indices", maxPool, 3},
      {"avg_pool1d", averagePool, 1},
      {"avg_pool2d", averagePool, 2},
      {"avg_pool3d", averagePool, 3},
      {"adaptive_max_pool1d", adaptiveMaxPool, 1},
      {"adaptive_max_pool2d", adaptiveMaxPool, 2},
      {"adaptive_max_pool3d", adaptiveMaxPool, 3},
      {"adaptive_avg_pool1d", adaptiveAveragePool, 1},
      {"adaptive_avg_pool2d _adaptive_avg_pool2d", adaptiveAveragePool, 2},
      {"adaptive_avg_pool3d _adaptive_avg_pool3d", adaptiveAveragePool, 3},
      {"im2col", imageToColumns},
      {"col2im", readCol2Im},
  };
  return rows;
}

}  // namespace ferry::pytorch
