// Ops that show a tensor's elements in another shape or order, and those that only copy or convert them.
// write_through.cpp can undo a view that is built from Reshape, Transpose, Slice and Split.
#include <algorithm>
#include <utility>

#include "formats/pytorch/ops/table.h"
#include "formats/pytorch/variables.h"
#include "formats/pytorch/write_through.h"
#include "ops/indexing.h"

namespace ferry::pytorch {
namespace {

Expr same(const Reading& n) { return n[0]; }

// In a model that is in float32 otherwise, a detour through half precision is there for its rounding.
Expr convert(const Reading& n) {
  n.find("other");
  const DType to = n.result().dtype;
  return isHalf(to) && !n.call.program->isInHalves ? n[0].cast(to) : n[0];
}

Expr dropout(const Reading& n) {
  if (n.real("p") != 0) n.refuseTraining("train");
  n.find("train");
  return n[0];
}

Expr reshape(const Reading& n) { return n[0].reshape(n.sizes(n.find("shape") ? "shape" : "size")); }

Expr flatten(const Reading& n) {
  const Shape shape = padded(n[0]->shape(), 1);
  const auto rank = std::ssize(shape);
  const int64_t begin = resolveAxis(n.integer("start_dim", 0), rank);
  const int64_t end = resolveAxis(n.integer("end_dim", -1), rank) + 1;
  return n[0].reshape(
      joined(joined(part(shape, 0, begin), {elementCount(part(shape, begin, end))}), part(shape, end, rank)));
}

Expr unflatten(const Reading& n) {
  const Shape& shape = n[0]->shape();
  const int64_t axis = n.axis("dim");
  const Shape parts = resolveReshape({shape[axis]}, n.sizes("sizes"));
  return n[0].reshape(joined(joined(part(shape, 0, axis), parts), part(shape, axis + 1, n[0]->rank())));
}

// A dynamic axis stays even where it happens to have size 1, as the later nodes expect.
Expr squeeze(const Reading& n) {
  const Ints recorded = recordedSizes(n.item(0), n[0]);
  const auto rank = std::ssize(recorded);
  Ints axes = n.find("dim") ? n.ints("dim") : sequence(0, rank);
  std::erase_if(axes, [&](int64_t axis) { return rank == 0 || recorded[resolveAxis(axis, rank)] != 1; });
  return n[0].squeeze(axes);
}

Values broadcastTensors(const Reading& n) {
  Values tensors = n.list(0);
  Shape shape;
  for (Value* tensor : tensors) shape = broadcastShapes(shape, Expr(n.b, tensor)->shape());
  for (Value*& tensor : tensors) tensor = Expr(n.b, tensor).broadcast(shape);
  return tensors;
}

Values meshgrid(const Reading& n) {
  Values vectors = n.list(0);
  const auto rank = std::ssize(vectors);
  Ints axes = sequence(0, rank);
  if (n.choice<bool>("indexing", {"ij", "xy"}) && rank > 1) std::swap(axes[0], axes[1]);
  Shape shape(rank);
  for (int64_t i = 0; i < rank; ++i) shape[axes[i]] = elementCount(Expr(n.b, vectors[i])->shape());
  for (int64_t i = 0; i < rank; ++i) vectors[i] = Expr(n.b, vectors[i]).alongAxis(axes[i], rank).broadcast(shape);
  return vectors;
}

Expr swapped(const Expr& x, int64_t first, int64_t second) {
  if (x->rank() < 2) return x;
  Ints order = sequence(0, x->rank());
  std::swap(order[resolveAxis(first, x->rank())], order[resolveAxis(second, x->rank())]);
  return x.transpose(order);
}

Expr reverseAxes(const Reading& n) {
  Ints order = sequence(0, n[0]->rank());
  std::ranges::reverse(order);
  return n[0].transpose(order);
}

// The other axes keep their order.
Expr withAxesMoved(const Expr& x, const Ints& from, const Ints& to) {
  const int64_t rank = x->rank();
  if (from.size() != to.size()) invalid("it moves the axes ", from, " to ", to);
  Ints order(rank, -1);
  for (size_t i = 0; i < from.size(); ++i) order[resolveAxis(to[i], rank)] = resolveAxis(from[i], rank);
  for (int64_t axis = 0; axis < rank; ++axis)
    if (const auto gap = std::ranges::find(order, -1); gap != order.end() && !contains(order, axis)) *gap = axis;
  return x.transpose(order);
}

Dim fromStart(const Dim& index, const Dim& size) { return index + less(index, 0) * size; }

Expr select(const Reading& n) {
  const int64_t axis = n.axis("dim");
  return n[0].narrow(axis, fromStart(n.size("index"), n[0]->dim(axis)), 1).squeeze({axis});
}

Expr slice(const Reading& n) {
  return n[0].slice({{n.axis("dim", 0), n.size("start", 0), n.size("end", INT64_MAX), n.integer("step", 1)}});
}

Expr narrow(const Reading& n) {
  const int64_t axis = n.axis("dim");
  return n[0].narrow(axis, fromStart(n.size("start"), n[0]->dim(axis)), n.size("length"));
}

// In the flattened matrices, a diagonal is a slice with a step.
Expr diagonal(const Reading& n) {
  const Expr x = withAxesMoved(n[0], {n.integer("dim1", 0), n.integer("dim2", 1)}, {-2, -1});
  const Dim offset = n.integer("offset", 0);
  const Dim rows = x->dim(-2);
  const Dim columns = x->dim(-1);
  const Dim count = max(min(rows + min(offset, 0), columns - max(offset, 0)), 0);
  const Dim first = max(offset, 0) - min(offset, 0) * columns;
  const Expr flat = x.reshape(joined(part(x->shape(), 0, x->rank() - 2), {rows * columns}));
  if (columns.isStatic()) return flat.slice({{-1, first, first + count * (columns + 1), (columns + 1).value()}});
  const Expr positions = iota(n.b, count) * sizeScalar(n.b, columns + 1, DType::Int32);
  return flat.apply(Gather{flat->rank() - 1}, {positions + sizeScalar(n.b, first, DType::Int32)});
}

template <Expr (*View)(const Reading&)>
Expr scatterThrough(const Reading& n) {
  return writtenThrough(n, View, n["src"]);
}

Values splitBySizes(const Reading& n, const Shape& sizes) { return n.b.addAll(Split{n.axis("dim", 0), sizes}, {n[0]}); }

// The export has fixed the number of parts. The last takes what is left.
Values splitEvenly(const Reading& n, const Dim& size) {
  if (n.outputCount == 0) return {};
  Shape sizes(n.outputCount, size);
  sizes.back() = n[0]->dim(n.axis("dim", 0)) - size * (std::ssize(sizes) - 1);
  return splitBySizes(n, sizes);
}

Values split(const Reading& n) {
  return n.argument(1).isList ? splitBySizes(n, n.sizes(1)) : splitEvenly(n, n.size(1));
}

Values chunk(const Reading& n) { return splitEvenly(n, ceilDiv(n[0]->dim(n.axis("dim", 0)), n.integer("chunks"))); }

Values unbind(const Reading& n) {
  Values parts = splitEvenly(n, 1);
  for (Value*& each : parts) each = Expr(n.b, each).squeeze({n.axis("dim", 0)});
  return parts;
}

Values tensorSplit(const Reading& n) {
  const int64_t axis = n.axis("dim", 0);
  const Dim size = n[0]->dim(axis);
  const bool isListed = n.find("indices") != nullptr;
  Shape ends = isListed ? n.sizes("indices") : Shape();
  // The first sections are one longer than the rest.
  const Dim sections = isListed ? 1 : n.integer("sections");
  for (int64_t i = 1; !isListed && std::cmp_less(i, n.outputCount); ++i)
    ends.push_back(floorDiv(size, sections) * i + min(floorMod(size, sections), i));
  ends.push_back(size);
  Values parts;
  for (size_t i = 0; i < ends.size(); ++i) parts.push_back(n[0].slice({{axis, i == 0 ? 0 : ends[i - 1], ends[i]}}));
  return parts;
}

Expr unfold(const Reading& n) {
  const int64_t axis = n.axis("dimension");
  const Dim size = n.size("size");
  const Dim step = n.size("step");
  const Dim count = floorDiv(n[0]->dim(axis) - size, step) + 1;
  const Expr starts = iota(n.b, count) * sizeScalar(n.b, step, DType::Int32);
  const Expr windows = n[0].apply(Gather{axis}, {starts.unsqueeze({1}) + iota(n.b, size)});
  return withAxesMoved(windows, {axis + 1}, {-1});
}

// Strides count in the operand's storage, which we can only rebuild if the operand fills a run of it.
Expr asStrided(const Reading& n) {
  const Json& meta = metaOf(n.item(0));
  const Shape shape = n.sizes("size");
  const Shape strides = n.sizes("stride");
  const Json* ownOffset = meta["storage_offset"].find("as_int");
  const Dim offset = !n.find("storage_offset") ? 0 : ownOffset ? n.size("storage_offset") - ownOffset->integer() : -1;
  if (offset == 0 && walkMemoryAlike(meta, metaOf(n.result()))) return n[0].reshape(shape);

  const Ints ownStrides = exampleOf(meta, "strides");
  const Ints ownSizes = exampleOf(meta, "sizes");
  if (strides.size() != shape.size()) invalid("it has the sizes ", shape, " and the strides ", strides);
  Ints order = sequence(0, std::ssize(ownStrides));
  for (auto next = order.begin(); next != order.end(); ++next)
    std::iter_swap(next,
                   std::ranges::max_element(next, order.end(), {}, [&](int64_t axis) { return ownStrides[axis]; }));
  const Ints dense = denseStrides(permuted(ownSizes, order));
  bool isKnown = offset.lowerBound() >= 0;
  for (size_t i = 0; i < order.size(); ++i) isKnown &= ownSizes[order[i]] == 1 || ownStrides[order[i]] == dense[i];

  Dim last = offset;
  Expr positions = sizeScalar(n.b, offset, DType::Int32);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    last = last + (shape[axis] - 1) * strides[axis];
    positions = positions.unsqueeze({-1}) + iota(n.b, shape[axis]) * sizeScalar(n.b, strides[axis], DType::Int32);
  }
  if (!isKnown || provablyAtMost(elementCount(n[0]->shape()), last))
    unsupported("it may read parts of a storage that lie outside its operand");
  return n[0].transpose(order).reshape({-1}).apply(Gather(), {positions});
}

}  // namespace

Expr expanded(const Expr& x, Shape shape) {
  const Shape own = padded(x->shape(), std::ssize(shape));
  if (own.size() != shape.size()) invalid("the shape ", x->shape(), " cannot grow to ", shape);
  for (size_t axis = 0; axis < own.size(); ++axis)
    if (own[axis] != 1 || shape[axis] == -1) shape[axis] = own[axis];
  return x.broadcast(shape);
}

Rows viewRows() {
  using enum Sharing;
  static const Row rows[] = {
      {"alias detach resolve_conj resolve_neg", same, 0, Always},
      {"contiguous", same, 0, IfPossible},
      {"to type_as", convert, 0, IfPossible},
      {"clone lift_fresh_copy", same},
      {"_to_copy", convert},
      {"dropout feature_dropout alpha_dropout feature_alpha_dropout", dropout, 0, Always},

      {"view _unsafe_view", reshape, 0, Always},
      {"reshape", reshape, 0, IfPossible},
      {"view_as reshape_as", [](const Reading& n) { return n[0].reshape(n[1]->shape()); }, 0, IfPossible},
      {"flatten ravel", flatten, 0, IfPossible},
      {"unflatten", unflatten, 0, Always},
      {"squeeze", squeeze, 0, Always},
      {"unsqueeze", [](const Reading& n) { return n[0].unsqueeze({n.integer("dim")}); }, 0, Always},

      {"expand broadcast_to", [](const Reading& n) { return expanded(n[0], n.sizes("size")); }, 0, Always},
      {"expand_as", [](const Reading& n) { return expanded(n[0], n[1]->shape()); }, 0, Always},
      {"broadcast_tensors", broadcastTensors, 0, Pairwise},
      {"meshgrid", meshgrid, 0, Pairwise},

      {"permute", [](const Reading& n) { return n[0].transpose(n.ints("dims")); }, 0, Always},
      {"transpose swapaxes swapdims", [](const Reading& n) { return swapped(n[0], n.integer(1), n.integer(2)); }, 0,
       Always},
      {"t mT", [](const Reading& n) { return swapped(n[0], -2, -1); }, 0, Always},
      {"numpy_T", reverseAxes, 0, Always},
      {"movedim moveaxis", [](const Reading& n) { return withAxesMoved(n[0], n.ints(1), n.ints(2)); }, 0, Always},

      {"select", select, 0, Always},
      {"slice", slice, 0, Always},
      {"narrow", narrow, 0, Always},
      {"diagonal", diagonal, 0, Always},
      {"split split_with_sizes unsafe_split", split, 0, Always},
      {"chunk unsafe_chunk", chunk, 0, Always},
      {"unbind", unbind, 0, Always},
      {"tensor_split", tensorSplit, 0, Always},
      {"unfold", unfold, 0, Always},
      {"as_strided", asStrided, 0, Always},

      {"select_scatter", scatterThrough<select>},
      {"slice_scatter", scatterThrough<slice>},
      {"diagonal_scatter", scatterThrough<diagonal>},
  };
  return rows;
}

}  // namespace ferry::pytorch
