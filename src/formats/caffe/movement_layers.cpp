// Layers that rearrange, pick or sum up elements. Indices are floats, like everything in Caffe.
#include <algorithm>

#include "formats/caffe/layer.h"
#include "ops/indexing.h"

namespace ferry::caffe {
namespace {

Values readCopies(const Layer& layer) { return Values(layer.topCount, layer.bottom()); }

Values readConcat(const Layer& layer) {
  return {concat(layer.b, layer.bottoms, layer.axis(layer.parameters.integer("concat_dim", 1)))};
}

Values readSlice(const Layer& layer) {
  const int64_t axis = layer.axis(layer.parameters.integer("slice_dim", 1));
  const Dim& total = layer.bottom()->dim(axis);
  const Shape points = shapeOf(layer.parameters.ints("slice_point"));
  if (layer.topCount == 0 || (!points.empty() && points.size() + 1 != layer.topCount))
    invalid("it has ", points.size(), " slice points for ", layer.topCount, " outputs");
  Shape sizes(layer.topCount, floorDiv(total, static_cast<int64_t>(layer.topCount)));
  if (!points.empty())
    for (size_t i = 0; i < sizes.size(); ++i)
      sizes[i] = (i < points.size() ? points[i] : total) - (i > 0 ? points[i - 1] : 0);
  return layer.b.addAll(Split{axis, sizes}, {layer.bottom()});
}

Expr withAxesReplaced(const Expr& x, int64_t begin, int64_t end, const Shape& sizes) {
  if (begin < 0 || end < begin || end > x->rank()) invalid("its axes do not fit the shape ", x->shape());
  return x.reshape(joined(joined(part(x->shape(), 0, begin), sizes), part(x->shape(), end, x->rank())));
}

Values readFlatten(const Layer& layer) {
  return {withAxesReplaced(layer.bottom(), layer.axis(1), layer.axis(-1, "end_axis") + 1, {-1})};
}

// A size of 0 keeps the bottom's.
Values readReshape(const Layer& layer) {
  const Expr x = layer.bottom();
  const int64_t axis = layer.parameters.integer("axis");
  const int64_t begin = axis >= 0 ? axis : x->rank() + axis + 1;
  const int64_t count = layer.parameters.integer("num_axes", -1);
  Shape sizes = shapeOf(layer.parameters.child("shape").ints("dim"));
  for (int64_t i = 0; i < std::ssize(sizes); ++i)
    if (sizes[i] == 0) sizes[i] = x->dim(begin + i);
  return {withAxesReplaced(x, begin, count == -1 ? x->rank() : begin + count, sizes)};
}

// Axes that are not named follow in their order.
Values readPermute(const Layer& layer) {
  Ints order = layer.parameters.ints("order");
  for (const int64_t axis : sequence(0, layer.bottom()->rank()))
    if (!contains(order, axis)) order.push_back(axis);
  return {layer.bottom().apply(Transpose{order})};
}

Values readTile(const Layer& layer) {
  Shape repeats(layer.bottom()->rank(), 1);
  repeats[layer.axis(1)] = layer.parameters.integer("tiles");
  return {layer.bottom().apply(Tile{repeats})};
}

Values readCrop(const Layer& layer) {
  Expr x = layer.bottom();
  const int64_t first = layer.axis(2);
  Ints offsets = layer.parameters.ints("offset");
  if (offsets.size() < 2) offsets.assign(x->rank() - first, offsets.empty() ? 0 : offsets[0]);
  if (std::ssize(offsets) != x->rank() - first)
    invalid("it has ", offsets.size(), " offsets for ", x->rank() - first, " axes");
  for (int64_t axis = first; axis < x->rank(); ++axis)
    x = x.narrow(axis, offsets[axis - first], layer.bottom(1)->dim(axis));
  return {x};
}

Values readReduction(const Layer& layer) {
  const Expr x = layer.bottom();
  const std::string operation = layer.parameters.text("operation");
  const Expr terms = operation == "ASUM" ? x.unary(Unary::Abs) : operation == "SUMSQ" ? x * x : x;
  const Expr total =
      terms.reduce(operation == "MEAN" ? Reduce::Mean : Reduce::Sum, sequence(layer.axis(0), x->rank()), false);
  return {total * layer.parameters.real("coeff", 1)};
}

// Among equals the higher index comes first.
Values readArgMax(const Layer& layer) {
  const bool hasAxis = layer.parameters.has("axis");
  const bool givesValues = layer.parameters.flag("out_max_val");
  const int64_t axis = hasAxis ? layer.axis(0) : 2;
  const Expr x = hasAxis ? layer.bottom() : layer.bottom().reshape({layer.bottom()->dim(0), 1, -1});
  const Values best = layer.b.addAll(TopK{axis, layer.parameters.integer("top_k", 1)}, {x.reverse({axis})});
  const Expr indices =
      sizeScalar(layer.b, x->dim(axis) - 1, DType::Float32) - Expr(layer.b, best[1]).cast(DType::Float32);
  if (hasAxis) return {givesValues ? best[0] : indices};
  const Expr table = givesValues ? concat(layer.b, {indices, best[0]}, 1) : indices;
  return {table.unsqueeze(sequence(3, std::max<int64_t>(layer.bottom()->rank(), 3)))};
}

Values readEmbed(const Layer& layer) {
  const int64_t width = layer.parameters.integer("num_output");
  const Expr rows = layer.blob(0, {-1, width}).apply(Gather(), {layer.bottom().cast(DType::Int32)});
  return {layer.parameters.flag("bias_term", true) ? rows + layer.blob(1, {width}) : rows};
}

Values readBatchReindex(const Layer& layer) {
  return {layer.bottom().apply(Gather(), {layer.bottom(1).cast(DType::Int32)})};
}

Values readParameter(const Layer& layer) {
  return {layer.blob(0, shapeOf(layer.parameters.child("shape").ints("dim")))};
}

}  // namespace

std::vector<LayerType> movementLayers() {
  return {{"ArgMax", "argmax_param", readArgMax},
          {"BatchReindex", "", readBatchReindex},
          {"Concat", "concat_param", readConcat},
          {"Crop", "crop_param", readCrop},
          {"Embed", "embed_param", readEmbed},
          {"Flatten", "flatten_param", readFlatten},
          {"Parameter", "parameter_param", readParameter},
          {"Permute", "permute_param", readPermute},
          {"Reduction", "reduction_param", readReduction},
          {"Reshape", "reshape_param", readReshape},
          {"Silence", "", readCopies},
          {"Slice", "slice_param", readSlice},
          {"Split", "", readCopies},
          {"Tile", "tile_param", readTile}};
}

}  // namespace ferry::caffe
