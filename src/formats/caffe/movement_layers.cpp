// Layers that rearrange, pick or sum up elements. Indices are floats, like everything in Caffe.
#include <algorithm>

#include "formats/caffe/reading.h"
#include "ops/formulas/short_formulas.h"
#include "ops/indexing.h"

namespace ferry::caffe {
namespace {

Values readCopies(const Reading& n) { return Values(n.outputCount, n[0]); }

Expr readConcat(const Reading& n) {
  return concat(n.b, n.inputs(), n.axis("axis", n[0]->rank(), n.integer("concat_dim", 1)));
}

Values readSlice(const Reading& n) {
  const int64_t axis = n.axis("axis", n[0]->rank(), n.integer("slice_dim", 1));
  const Dim& total = n[0]->dim(axis);
  const Shape points = shapeOf(n.ints("slice_point"));
  if (n.outputCount == 0 || (!points.empty() && points.size() + 1 != n.outputCount))
    invalid("it has ", points.size(), " slice points for ", n.outputCount, " outputs");
  Shape sizes(n.outputCount, floorDiv(total, static_cast<int64_t>(n.outputCount)));
  if (!points.empty())
    for (size_t i = 0; i < sizes.size(); ++i)
      sizes[i] = (i < points.size() ? points[i] : total) - (i > 0 ? points[i - 1] : 0);
  return n.b.addAll(Split{axis, sizes}, {n[0]});
}

Expr withAxesReplaced(const Expr& x, int64_t begin, int64_t end, const Shape& sizes) {
  if (begin < 0 || end < begin || end > x->rank()) invalid("its axes do not fit the shape ", x->shape());
  return x.reshape(joined(joined(part(x->shape(), 0, begin), sizes), part(x->shape(), end, x->rank())));
}

Expr readFlatten(const Reading& n) {
  return withAxesReplaced(n[0], n.axis("axis", n[0]->rank(), 1), n.axis("end_axis", n[0]->rank(), -1) + 1, {-1});
}

// A size of 0 keeps the bottom's.
Expr readReshape(const Reading& n) {
  const Expr x = n[0];
  const int64_t axis = n.integer("axis", 0);
  const int64_t begin = axis >= 0 ? axis : x->rank() + axis + 1;
  const int64_t count = n.integer("num_axes", -1);
  Shape sizes = shapeOf(n.ints("shape.dim"));
  for (int64_t i = 0; i < std::ssize(sizes); ++i)
    if (sizes[i] == 0) sizes[i] = x->dim(begin + i);
  return withAxesReplaced(x, begin, count == -1 ? x->rank() : begin + count, sizes);
}

// Axes that are not named follow in their order.
Expr readPermute(const Reading& n) {
  Ints order = n.ints("order");
  for (const int64_t axis : sequence(0, n[0]->rank()))
    if (!contains(order, axis)) order.push_back(axis);
  return n[0].apply(Transpose{order});
}

Expr readTile(const Reading& n) {
  Shape repeats(n[0]->rank(), 1);
  repeats[n.axis("axis", n[0]->rank(), 1)] = n.integer("tiles");
  return n[0].apply(Tile{repeats});
}

Expr readCrop(const Reading& n) {
  return cropped(n[0], n[1]->shape(), n.axis("axis", n[0]->rank(), 2), n.ints("offset"));
}

Expr readReduction(const Reading& n) {
  const Expr x = n[0];
  const std::string operation = n.string("operation");
  const Expr terms = operation == "ASUM" ? x.unary(Unary::Abs) : operation == "SUMSQ" ? x * x : x;
  const Expr total = terms.reduce(operation == "MEAN" ? Reduce::Mean : Reduce::Sum,
                                  sequence(n.axis("axis", n[0]->rank(), 0), x->rank()), false);
  return total * n.real("coeff", 1);
}

// Among equals the higher index comes first.
Expr readArgMax(const Reading& n) {
  const bool hasAxis = n.has("axis");
  const bool givesValues = n.flag("out_max_val");
  const int64_t axis = hasAxis ? n.axis("axis", n[0]->rank(), 0) : 2;
  const Expr x = hasAxis ? n[0] : n[0].reshape({n[0]->dim(0), 1, -1});
  const Values best = n.b.addAll(TopK{axis, n.integer("top_k", 1)}, {x.reverse({axis})});
  const Expr indices = sizeScalar(n.b, x->dim(axis) - 1, DType::Float32) - Expr(n.b, best[1]).cast(DType::Float32);
  if (hasAxis) return givesValues ? Expr(n.b, best[0]) : indices;
  const Expr table = givesValues ? concat(n.b, {indices, best[0]}, 1) : indices;
  return table.unsqueeze(sequence(3, std::max<int64_t>(n[0]->rank(), 3)));
}

Expr readEmbed(const Reading& n) {
  const int64_t width = n.integer("num_output");
  const Expr rows = n.blob(0, {-1, width}).apply(Gather(), {n[0].cast(DType::Int32)});
  return n.flag("bias_term", true) ? rows + n.blob(1, {width}) : rows;
}

Expr readBatchReindex(const Reading& n) { return n[0].apply(Gather(), {n[1].cast(DType::Int32)}); }

Expr readParameter(const Reading& n) { return n.blob(0, shapeOf(n.ints("shape.dim"))); }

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
