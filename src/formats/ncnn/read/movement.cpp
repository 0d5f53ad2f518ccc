// Layers that move elements.
#include <algorithm>
#include <array>

#include "base/error.h"
#include "formats/ncnn/read/expressions.h"
#include "formats/ncnn/read/reading.h"

namespace ferry::ncnn {
namespace {

Values copies(const Reading& n) { return Values(n.outputCount, n[0]); }
Values unchanged(const Reading& n) { return n.inputs(); }

// The sizes under the keys w, h, d and c, up to the first that is `absent`.
Ints sizesIn(const NodeContext& n, int64_t absent) {
  int64_t rank = 0;
  bool isOpen = true;
  for (const char* name : {"w", "h", "c", "d"}) {
    isOpen &= n.integer(name, absent) != absent;
    rank += isOpen ? 1 : 0;
  }
  Ints sizes;
  for (const std::string_view name : axisNames(rank)) sizes.push_back(n.integer(name));
  return sizes;
}

void loadConstant(Loading& n) {
  const Ints sizes = sizesIn(n, 0);
  if (sizes.empty()) return;
  if (n.flag("load_type", true))
    n.bare("data", joined(Ints{1}, sizes));
  else
    n.tagged("data", joined(Ints{1}, sizes));
}

Expr constant(const Reading& n) { return n.array("data"); }

// With a batch axis on either side, the sizes are those of the whole tensor.
Expr reshapedWithBatch(const Expr& x, Shape sizes, int64_t from, int64_t to) {
  const Expr whole =
      from == noBatchAxis ? x.squeeze({0}) : x.transpose(movingAxis(x->rank(), 0, resolveAxis(from, x->rank())));
  for (int64_t axis = 0; axis < std::ssize(sizes); ++axis)
    if (sizes[axis] == 0) sizes[axis] = whole->dim(axis);
  const Expr y = whole.reshape(sizes);
  return to == noBatchAxis ? y.unsqueeze({0}) : y.transpose(movingAxis(y->rank(), resolveAxis(to, y->rank()), 0));
}

Expr reshape(const Reading& n) {
  Shape sizes = shapeOf(sizesIn(n, unset));
  if (const Shape computed = evaluatedSizes(n, "shape_expr"); !computed.empty())
    sizes = {computed.rbegin(), computed.rend()};
  const int64_t from = n.integer("input_batch_axis", noBatchAxis);
  const int64_t to = n.integer("output_batch_axis", noBatchAxis);
  const int64_t rank = std::ssize(sizes) - (to == noBatchAxis ? 0 : 1);
  if (rank < 1 || rank > mostAxes) invalid("it makes a Mat of ", rank, " axes");
  if (from != noBatchAxis || to != noBatchAxis) return reshapedWithBatch(n[0], sizes, from, to);

  const std::vector<std::string_view> names = axisNames(rank);
  for (int64_t axis = 0; axis < rank; ++axis)
    if (sizes[axis] == 0) sizes[axis] = sizeNamed(n[0], names[axis][0]);
  return n[0].reshape(joined({n[0]->dim(0)}, resolveReshape(part(n[0]->shape(), 1, n[0]->rank()), sizes)));
}

Expr flatten(const Reading& n) { return flattened(n[0]); }

Expr expandDims(const Reading& n) {
  const int64_t rank = n[0]->rank() + std::ssize(n.ints("axes"));
  if (rank > mostAxes + 1) invalid("it makes a Mat of ", rank - 1, " axes");
  return n[0].unsqueeze(n.matAxes("axes", rank));
}

// It leaves longer axes alone, and a Mat keeps one axis at least.
Expr squeeze(const Reading& n) {
  const int64_t rank = n[0]->rank();
  Ints axes = n.matAxes("axes", rank);
  const std::vector<std::string_view> names = axisNames(rank - 1);
  for (int64_t axis = 1; axis < rank && !n.has("axes"); ++axis)
    if (n.flag(text("squeeze_", names[axis - 1])) && n[0]->dim(axis).value() == 1) axes.push_back(axis);
  n.attributes.excuse("squeeze_w squeeze_h squeeze_d squeeze_c");
  std::erase_if(axes, [&](int64_t axis) { return provablyDifferent(n[0]->dim(axis), 1); });
  const Expr y = n[0].squeeze(axes);
  return withRankAtLeast(y, 2);
}

Expr permute(const Reading& n) {
  const std::vector<Ints> orders = permuteOrders(n[0]->rank() - 1);
  Ints permutation{0};
  for (const int64_t axis : orders[n.within("order_type", 0, std::ssize(orders) - 1)]) permutation.push_back(axis + 1);
  return n[0].transpose(permutation);
}

Expr flip(const Reading& n) { return n[0].reverse(n.matAxes("axes", n[0]->rank())); }

Expr shuffleChannel(const Reading& n) {
  const Expr x = withRankAtLeast(n[0], 4);
  const int64_t groups = n.within("group", 1, INT32_MAX);
  const Dim size = floorDiv(x->dim(1), groups);
  const Shape rest = part(x->shape(), 2, x->rank());
  const Expr apart =
      x.reshape(joined(n.flag("reverse") ? Shape{x->dim(0), size, groups} : Shape{x->dim(0), groups, size}, rest));
  return apart.transpose(movingAxis(apart->rank(), 1, 2)).reshape(n[0]->shape());
}

Expr concatenation(const Reading& n) { return concat(n.b, n.sameBatch(), n.matAxis("axis")); }

Values slice(const Reading& n) {
  const int64_t axis = n.matAxis("axis");
  const Dim& whole = n[0]->dim(axis);
  const Ints lengths = n.ints("slices");
  const Ints indices = n.ints("indices");
  const auto count = static_cast<int64_t>(n.outputCount);
  if (indices.empty() ? std::ssize(lengths) < count : std::ssize(indices) < count - 1)
    invalid("it has too few sizes for its ", count, " outputs");
  Shape sizes;
  Dim taken = 0;
  for (int64_t i = 0; i < count; ++i) {
    if (indices.empty())
      sizes.push_back(lengths[i] == unset ? floorDiv(whole - taken, count - i) : lengths[i]);
    else
      sizes.push_back((i == count - 1 ? whole : indices[i] < 0 ? whole + indices[i] : indices[i]) - taken);
    taken = taken + sizes.back();
  }
  return n.b.addAll(Split{axis, sizes}, {n[0].narrow(axis, 0, taken)});
}

// None means the first ones, in order.
Ints axesAmong(const Shape& given, const Value* x) {
  Ints axes = given.empty() ? sequence(0, x->rank() - 1) : fixedSizes(given);
  for (int64_t& axis : axes) axis = 1 + resolveAxis(axis, x->rank() - 1);
  return axes;
}

Expr croppedByOffsets(const Reading& n) {
  const bool hasReference = n.inputCount() > 1;
  if (hasReference && n.integer("woffset", 0) == unset) unsupported("it takes its region from the bits of a blob");
  const int64_t rank = n[0]->rank();
  const std::vector<std::string_view> names = axisNames(rank - 1);
  std::vector<SliceBounds> bounds;
  for (int64_t axis = 1; axis < rank; ++axis) {
    const std::string_view name = names[axis - 1];
    const int64_t start = n.within(text(name, "offset"), 0, INT32_MAX);
    const int64_t most = n.integer(text("out", name), 0);
    Dim size = n[0]->dim(axis) - start - n.integer(text(name, "offset2"), 0);
    if (hasReference)
      size = name == "c" && n[1]->rank() != rank ? n[0]->dim(axis) : sizeNamed(n[1], name[0]);
    else if (most != unset)
      size = min(size, most);
    bounds.push_back({axis, start, size + start});
  }
  return n[0].slice(bounds);
}

Expr crop(const Reading& n) {
  n.attributes.excuse("woffset hoffset doffset coffset woffset2 hoffset2 doffset2 coffset2 outw outh outd outc");
  const auto list = [&](const char* name) {
    const Shape listed = shapeOf(n.ints(name));
    const Shape computed = evaluatedSizes(n, text(name, "_expr"));
    return computed.empty() ? listed : computed;
  };
  const Shape starts = list("starts");
  const Shape ends = list("ends");
  const Ints axes = axesAmong(list("axes"), n[0]);
  if (starts.empty() || ends.empty()) return croppedByOffsets(n);
  if (starts.size() < axes.size() || ends.size() < axes.size()) invalid("it has too few starts or ends");
  std::vector<SliceBounds> bounds;
  for (size_t i = 0; i < axes.size(); ++i)
    bounds.push_back(
        {axes[i], starts[i] == unset ? 0 : starts[i], ends[i] == unset || ends[i] == 0 ? INT32_MAX : ends[i]});
  return n[0].slice(bounds);
}

Expr copyTo(const Reading& n) {
  const int64_t rank = n[0]->rank();
  Shape begin{0};
  for (const std::string_view name : axisNames(rank - 1)) begin.emplace_back(n.integer(text(name, "offset"), 0));
  const Ints starts = n.ints("starts");
  const Ints axes = axesAmong(shapeOf(n.ints("axes")), n[0]);
  if (!starts.empty()) begin = Shape(rank, 0);
  for (size_t i = 0; i < std::min(axes.size(), starts.size()); ++i)
    if (starts[i] != unset) begin[axes[i]] = starts[i] < 0 ? n[0]->dim(axes[i]) + starts[i] : starts[i];
  const Values both = n.sameBatch();
  return Expr(n.b, both[0]).apply(UpdateSlice{begin}, {withRank({n.b, both.at(both.size() - 1)}, rank)});
}

Expr tile(const Reading& n) {
  Shape repeats = shapeOf(n.ints("repeats"));
  if (std::ssize(repeats) > mostAxes) invalid("it repeats along ", repeats.size(), " axes");
  if (repeats.empty()) {
    repeats = Shape(n[0]->rank(), 1);
    repeats[n.matAxis("axis")] = n.integer("tiles", 1);
    return n[0].apply(Tile{repeats});
  }
  n.attributes.excuse("axis tiles");
  // The channels of a Mat that gains a fourth axis stay its first.
  const bool gainsDepth = n[0]->rank() == mostAxes && std::ssize(repeats) == mostAxes;
  const Expr x = gainsDepth ? n[0].unsqueeze({2}) : withRankAtLeast(n[0], std::ssize(repeats) + 1);
  return x.apply(Tile{padded(repeats, x->rank())});
}

void loadPadding(Loading& n) {
  if (n.flag("per_channel_pad_data_size")) n.bare("values", {n.count("per_channel_pad_data_size")});
}

Expr padding(const Reading& n) {
  const int64_t rank = n[0]->rank();
  constexpr const char* sides[][2] = {{"left", "right"}, {"top", "bottom"}, {"front", "behind"}};
  Shape before(rank, 0);
  Shape after(rank, 0);
  for (int64_t back = 0; back < std::ssize(sides); ++back) {
    const int64_t first = n.within(sides[back][0], 0, INT32_MAX);
    const int64_t last = n.within(sides[back][1], 0, INT32_MAX);
    if (back >= rank - 1) continue;
    before[rank - 1 - back] = first;
    after[rank - 1 - back] = last;
  }
  const Expr fill = n[0].like(n.real("value", 0));
  const Padding type = n.member("type", Padding::Reflect);
  if (type != Padding::Constant)
    return n[0].pad(before, after, type == Padding::Edge ? Pad::Mode::Edge : Pad::Mode::Reflect);
  if (!n.hasArray("values") || rank < 4) return n[0].pad(before, after, Pad::Mode::Constant, fill);
  const Expr border = filled(n.b, n[0]->shape(), 0).pad(before, after, Pad::Mode::Constant, n[0].like(1));
  return n[0].pad(before, after) + border * n.perChannel("values");
}

}  // namespace

std::vector<LayerType> movementLayers() {
  return {{"Concat", concatenation},
          {"CopyTo", copyTo},
          {"Crop", crop},
          {"DeepCopy Split", copies},
          {"ExpandDims", expandDims},
          {"Flatten", flatten},
          {"Flip", flip},
          {"MemoryData", constant, 0, loadConstant},
          {"Noop", unchanged},
          {"Padding", padding, 0, loadPadding},
          {"Permute", permute},
          {"Reshape", reshape},
          {"ShuffleChannel", shuffleChannel},
          {"Slice", slice},
          {"Squeeze", squeeze},
          {"Tile", tile}};
}

}  // namespace ferry::ncnn
