// Operations among the layers that move or pick elements, or deal in shapes.
#include <algorithm>
#include <cctype>

#include "base/error.h"
#include "formats/keras/layers/table.h"
#include "ops/formulas/short_formulas.h"
#include "ops/formulas/strided_slice.h"
#include "ops/indexing.h"

namespace ferry::keras {
namespace {

Shape dimsIn(const Reading& n, std::string_view name) { return n.dims(n.argument(name)); }

// NumPy's ops work on all elements if they have no axis.
Expr flatWithoutAxis(const Reading& n) { return n.find("axis") ? n.x() : n.x().reshape({-1}); }

Expr asIndices(const Expr& x) { return x->dtype() == DType::Int64 ? x : x.cast(DType::Int32); }

Dim onlySize(const Reading& n, const Argument& argument) {
  const Shape sizes = n.dims(argument);
  if (sizes.size() != 1) unsupported("it indexes with an array");
  return sizes[0];
}

// A size of None is the one that is left over.
Expr reshape(const Reading& n) {
  Shape shape;
  for (const Argument* size : n.argument("shape").leaves())
    shape = joined(std::move(shape), size->kind == Argument::None ? Shape{-1} : n.dims(*size));
  return n.x().reshape(shape);
}

Expr transpose(const Reading& n) {
  Ints reversed = sequence(0, n.x()->rank());
  std::ranges::reverse(reversed);
  n.attributes.excuse("conjugate");
  return n.x().transpose(n.ints("axes", reversed));
}

Expr swapAxes(const Reading& n) {
  const int64_t rank = n.x()->rank();
  Ints order = sequence(0, rank);
  std::swap(order[n.axis("axis1", rank)], order[n.axis("axis2", rank)]);
  return n.x().transpose(order);
}

Expr moveAxis(const Reading& n) {
  const int64_t rank = n.x()->rank();
  return n.x().transpose(movingAxis(rank, n.axis("source", rank), n.axis("destination", rank)));
}

Expr squeeze(const Reading& n) {
  NodeAttributes given;
  given.add("squeeze_dims").integers = n.ints("axis");
  return n.tensorflow("Squeeze", n.x(), {}, given);
}

// Its items may be arrays of numbers.
Values partsOf(const Reading& n) {
  const Argument& list = n.argument("x");
  if (list.kind != Argument::List) return {n.x()};
  std::optional<DType> common;
  for (const Argument& item : list.items)
    if (item.kind == Argument::Tensor && (!common || isFloat(n.tensor(item)->dtype())))
      common = n.tensor(item)->dtype();
  Values parts;
  for (const Argument& item : list.items) {
    const Expr part = n.tensor(item, common);
    parts.push_back(part.cast(common.value_or(part->dtype())));
  }
  return parts;
}

// A number of equal parts, or else TensorFlow's sizes and NumPy's boundaries.
Values split(const Reading& n) {
  n.attributes.excuse("num");
  const Expr x = n.x();
  const int64_t axis = n.axis("axis", x->rank(), 0);
  Value* axisOperand = n.b.scalar(static_cast<double>(axis), DType::Int32);
  if (n.argument("parts").kind == Argument::Literal)
    return n.tensorflowResults("Split", {axisOperand, x}, integerAttributes({{"num_split", n.integer("parts")}}));
  if (!n.layer.isKerasOp()) return n.tensorflowResults("SplitV", {x, n.b.sizes(dimsIn(n, "parts")), axisOperand});
  const Shape bounds = joined(joined({0}, dimsIn(n, "parts")), {INT64_MAX});
  Values parts;
  for (size_t i = 1; i < bounds.size(); ++i) parts.push_back(x.slice({{axis, bounds[i - 1], bounds[i]}}));
  return parts;
}

Values unstack(const Reading& n) {
  const int64_t axis = n.axis("axis", n.x()->rank(), 0);
  const int64_t count = n.has("num") ? n.integer("num") : n.x()->dim(axis).value();
  return n.tensorflowResults("Unpack", {n.x()}, integerAttributes({{"num", count}, {"axis", axis}}));
}

Expr getItem(const Reading& n) {
  const Argument& key = n.argument("key");
  const std::vector<const Argument*> items = key.leaves();
  if (std::ssize(items) > maximumRank) invalid("it has ", items.size(), " indices");
  if (key.kind == Argument::List && (key.dtype || items.size() != key.items.size()))
    unsupported("it indexes with an array");
  StridedSlice slice{Shape(items.size()), Shape(items.size()), Ints(items.size(), 1)};
  for (size_t i = 0; i < items.size(); ++i) {
    const Argument& item = *items[i];
    const int64_t bit = int64_t{1} << i;
    if (item.kind == Argument::None) {
      slice.newAxisMask |= bit;
    } else if (item.kind == Argument::Ellipsis) {
      slice.ellipsisMask |= bit;
    } else if (item.kind == Argument::Slice) {
      const auto bound = [&](const Argument& given, Dim& position, int64_t& omitted) {
        if (given.kind == Argument::None)
          omitted |= bit;
        else
          position = onlySize(n, given);
      };
      bound(item.items[0], slice.begin[i], slice.beginMask);
      bound(item.items[1], slice.end[i], slice.endMask);
      if (item.items[2].kind != Argument::None) slice.strides[i] = onlySize(n, item.items[2]).value();
    } else {
      if (item.kind == Argument::Tensor && n.tensor(item)->rank() > 0) unsupported("it indexes with an array");
      slice.shrinkMask |= bit;
      slice.begin[i] = onlySize(n, item);
    }
  }
  return stridedSlice(n.x(), slice);
}

Expr repeat(const Reading& n) {
  const Expr x = flatWithoutAxis(n);
  const int64_t axis = n.axis("axis", x->rank(), 0);
  const Dim count = onlySize(n, n.argument("repeats"));
  const Dim before = elementCount(part(x->shape(), 0, axis + 1));
  const Dim after = elementCount(part(x->shape(), axis + 1, x->rank()));
  Shape shape = x->shape();
  shape[axis] = shape[axis] * count;
  return x.reshape({before, 1, after}).apply(Tile{{1, count, 1}}).reshape(shape);
}

Expr tile(const Reading& n) {
  const Shape repeats = dimsIn(n, "repeats");
  const int64_t rank = std::max<int64_t>(std::ssize(repeats), n.x()->rank());
  return n.x().reshape(padded(n.x()->shape(), rank)).apply(Tile{padded(repeats, rank)});
}

Expr pad(const Reading& n) {
  const Expr x = n.x();
  const Shape amounts = dimsIn(n, "paddings");
  if (amounts.empty()) invalid("it has no paddings");
  Shape before;
  Shape after;
  // NumPy repeats one number, or one pair, for every axis.
  for (size_t axis = 0; axis < x->shape().size(); ++axis) {
    before.push_back(amounts[(2 * axis) % amounts.size()]);
    after.push_back(amounts[((2 * axis) + 1) % amounts.size()]);
  }
  std::string name = n.string("mode", "constant");
  std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::tolower(letter); });
  if (name != "constant" && name != "reflect" && name != "symmetric") unsupported("its mode is ", name);
  const Pad::Mode mode = name == "constant"  ? Pad::Mode::Constant
                         : name == "reflect" ? Pad::Mode::Reflect
                                             : Pad::Mode::Symmetric;
  return x.pad(before, after, mode, n.find("fill") ? n.tensor("fill", x->dtype()).cast(x->dtype()) : x.like(0));
}

Expr gather(const Reading& n) {
  n.attributes.excuse("validate_indices");
  const Expr indices = asIndices(n.tensor("indices"));
  if (n.layer.isKerasOp()) {
    const Expr x = flatWithoutAxis(n);
    return x.apply(Gather{.axis = n.axis("axis", x->rank(), 0), .wraps = true}, {indices});
  }
  const int64_t batchAxes = n.integer("batch_dims", 0);
  Value* axis = n.b.scalar(static_cast<double>(n.integer("axis", batchAxes)), DType::Int32);
  return n.tensorflow("GatherV2", n.x(), {indices, axis}, integerAttributes({{"batch_dims", batchAxes}}));
}

Expr takeAlongAxis(const Reading& n) {
  const Expr x = flatWithoutAxis(n);
  const Expr indices = asIndices(n.tensor("indices"));
  const int64_t axis = n.axis("axis", x->rank(), 0);
  Shape shape = x->shape();
  shape[axis] = 1;
  return x.apply(GatherElements{axis, /*wraps=*/true}, {indices.broadcast(shape)});
}

Expr oneHot(const Reading& n) {
  n.refuseFlags({"sparse"});
  const Expr indices = asIndices(n.x());
  const DType natural = n.find("on_value") ? n.tensor("on_value")->dtype() : DType::Float32;
  const DType dtype = n.dtypeIn("dtype", natural);
  const auto value = [&](const char* name, double fallback) -> Value* {
    return n.find(name) ? n.tensor(name, dtype).cast(dtype) : n.b.scalar(fallback, dtype);
  };
  const OneHot op{n.axis("axis", indices->rank() + 1, -1), onlySize(n, n.argument("depth"))};
  return indices.apply(op, {value("on_value", 1), value("off_value", 0)});
}

// The variant is the value.
Expr filledLike(const Reading& n) {
  n.attributes.excuse("optimize");
  return filled(n.b, n.x()->shape(), n.variant<int>(), n.dtypeIn("dtype", n.x()->dtype()));
}

Expr filledToShape(const Reading& n) {
  return filled(n.b, dimsIn(n, "x"), n.variant<int>(), n.dtypeIn("dtype", DType::Float32));
}

Expr fill(const Reading& n) { return n.tensor("value").broadcast(dimsIn(n, "x")); }

Expr gatherElements(const Reading& n) {
  n.refuseFlags({"batch_dims"});
  if (!n.string("bad_indices_policy").empty()) unsupported("it has a policy for bad indices");
  return n.tensorflow("GatherNd", n.x(), {asIndices(n.tensor("indices"))});
}

// The variant is the comparison of a column with a row that holds for the elements that stay.
Expr triangle(const Reading& n) {
  const Expr x = n.x();
  const Expr rows = iota(n.b, x->dim(-2)).unsqueeze({1}) + n.integer("k", 0);
  return iota(n.b, x->dim(-1)).binary(n.variant<Binary::Kind>(), rows).select(x, x.like(0));
}

Expr band(const Reading& n) {
  return n.tensorflow("MatrixBandPart", n.x(), {n.tensor("num_lower"), n.tensor("num_upper")});
}

Expr shapeOfInput(const Reading& n) { return {n.b, n.b.sizes(n.x()->shape(), n.dtypeIn("out_type", DType::Int32))}; }

// tf.range(5) counts up to its one argument.
Expr range(const Reading& n) {
  const DType dtype = n.dtypeIn("dtype", n.x()->dtype());
  const Expr first = n.x().cast(dtype);
  const Expr step = n.find("delta") ? n.tensor("delta", dtype).cast(dtype) : first.like(1);
  if (!n.find("limit")) return n.tensorflow("Range", first.like(0), {first, step});
  return n.tensorflow("Range", first, {n.tensor("limit", dtype).cast(dtype), step});
}

Expr rearrangeBlocks(const Reading& n) {
  const NodeAttributes given = withText(integerAttributes({{"block_size", n.integer("block_size")}}), "data_format",
                                        n.layout() == Layout::ChannelsLast ? "NHWC" : "NCHW");
  return n.tensorflow(n.layer.row->function, n.x(), {}, given);
}

Expr roll(const Reading& n) {
  const Expr rolled = n.tensorflow("Roll", flatWithoutAxis(n),
                                   {n.b.sizes(dimsIn(n, "shift")), n.b.sizes(shapeOf(n.ints("axis", {0})))});
  return rolled.reshape(n.x()->shape());
}

constexpr Row rows[] = {
    {"tf.reshape ops.Reshape", reshape, 0, "shape|newshape"},
    {"ops.Ravel", [](const Reading& n) { return n.x().reshape({-1}); }},
    {"tf.transpose ops.Transpose", transpose, 0, "axes|perm"},
    {"ops.Swapaxes", swapAxes},
    {"ops.Moveaxis", moveAxis},
    {"tf.squeeze ops.Squeeze", squeeze},
    {"tf.expand_dims ops.ExpandDims", [](const Reading& n) { return n.x().unsqueeze(n.ints("axis")); }},
    {"tf.concat ops.Concatenate", [](const Reading& n) { return concat(n.b, partsOf(n), n.integer("axis", 0)); }},
    {"tf.stack ops.Stack", [](const Reading& n) { return stack(n.b, partsOf(n), n.integer("axis", 0)); }},
    {"tf.split ops.Split", split, 0, "parts|num_or_size_splits|indices_or_sections"},
    {"tf.unstack ops.Unstack", unstack},
    {"tf.getitem ops.GetItem", getItem, 0, "key|slice_spec"},
    {"tf.slice ops.Slice", [](const Reading& n) { return sliceBySizes(n.x(), dimsIn(n, "begin"), dimsIn(n, "size")); },
     0, "begin|start_indices size|shape"},
    {"tf.reverse ops.Flip", [](const Reading& n) { return n.x().reverse(n.ints("axis", sequence(0, n.x()->rank()))); }},
    {"tf.roll ops.Roll", roll},
    {"tf.repeat ops.Repeat", repeat},
    {"tf.tile ops.Tile", tile, 0, "repeats|multiples"},
    {"tf.broadcast_to ops.BroadcastTo", [](const Reading& n) { return n.x().broadcast(dimsIn(n, "shape")); }},
    {"tf.pad ops.Pad", pad, 0, "fill|constant_values paddings|pad_width"},
    {"tf.gather ops.Take", gather, 0, "indices"},
    {"ops.TakeAlongAxis", takeAlongAxis, 0, "indices"},
    {"tf.one_hot ops.OneHot", oneHot, 0, "depth|num_classes"},
    {"tf.zeros_like ops.ZerosLike", filledLike, 0},
    {"tf.ones_like ops.OnesLike", filledLike, 1},
    {"tf.zeros", filledToShape, 0},
    {"tf.ones", filledToShape, 1},
    {"tf.fill", fill},
    {"tf.gather_nd", gatherElements},
    {"tf.band_part", band},
    {"ops.Tril", triangle, Binary::LessEqual},
    {"ops.Triu", triangle, Binary::GreaterEqual},
    {"tf.shape", shapeOfInput},
    {"tf.range", range},
    {.names = "tf.depth_to_space ops.DepthToSpace", .read = rearrangeBlocks, .function = "DepthToSpace"},
    {.names = "tf.space_to_depth ops.SpaceToDepth", .read = rearrangeBlocks, .function = "SpaceToDepth"},
};

}  // namespace

Rows movementRows() { return rows; }

}  // namespace ferry::keras
