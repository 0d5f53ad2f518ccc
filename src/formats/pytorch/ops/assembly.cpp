// Ops that join, repeat, shift, mask and pad tensors.
#include "formats/pytorch/ops/table.h"
#include "ops/formulas/segments.h"

namespace ferry::pytorch {
namespace {

// With leading axes of size 1 up to `rank`.
Values promotedParts(const Reading& n, int64_t rank = 0) {
  Values parts;
  for (Value* each : n.list(0)) {
    const Expr x = Expr(n.b, each).cast(n.resultType());
    parts.push_back(x.reshape(padded(x->shape(), rank)));
  }
  return parts;
}

// An empty vector may join tensors of any rank.
Expr cat(const Reading& n) {
  const Values all = promotedParts(n);
  Values parts = all;
  std::erase_if(parts, [](const Value* each) { return each->shape() == Shape{0}; });
  const int64_t axis = n.integer("dim", 0);
  return parts.empty() ? concat(n.b, all, 0) : concat(n.b, parts, axis);
}

Expr hstack(const Reading& n) {
  const Values parts = promotedParts(n, 1);
  return concat(n.b, parts, !parts.empty() && parts[0]->rank() > 1 ? 1 : 0);
}

Expr tile(const Reading& n) {
  const Shape repeats = padded(n.sizes(1), n[0]->rank());
  const Expr x = n[0].reshape(padded(n[0]->shape(), std::ssize(repeats)));
  return repeats == Shape(repeats.size(), 1) ? x : x.apply(Tile{repeats});
}

Expr repeatInterleave(const Reading& n) {
  if (n.item("repeats").kind == Item::Tensor) unsupported("its repeats are a tensor; we can only convert one number");
  const Expr x = n.find("dim") ? n[0] : n[0].reshape({-1});
  const int64_t axis = resolveAxis(n.integer("dim", 0), x->rank());
  Shape repeats(x->rank() + 1, 1);
  repeats[axis + 1] = n.size("repeats");
  Shape shape = x->shape();
  shape[axis] = shape[axis] * repeats[axis + 1];
  return x.unsqueeze({axis + 1}).apply(Tile{repeats}).reshape(shape);
}

Expr roll(const Reading& n) {
  const Shape shifts = n.sizes("shifts");
  const Ints axes = n.ints("dims", {0});
  if (shifts.size() != axes.size()) invalid("it shifts the axes ", axes, " by ", shifts);
  Expr x = n.ints("dims").empty() ? n[0].reshape({-1}) : n[0];
  for (size_t i = 0; i < axes.size(); ++i) {
    const Dim size = x->dim(axes[i]);
    if (size == 0) continue;
    const Dim kept = size - floorMod(shifts[i], size);
    x = concat(n.b, {x.narrow(axes[i], kept, size - kept), x.narrow(axes[i], 0, kept)}, axes[i]);
  }
  return x.reshape(n[0]->shape());
}

// The variant says whether it is the upper one.
Expr triangle(const Reading& n) {
  const bool isUpper = n.variant<bool>();
  const Dim rows = n[0]->dim(-2);
  const Expr isLower = bandMask(n.b, rows, n[0]->dim(-1), rows, n.size("diagonal", 0) - (isUpper ? 1 : 0));
  return isUpper ? isLower.select(n[0].like(0), n[0]) : isLower.select(n[0], n[0].like(0));
}

Expr diff(const Reading& n) {
  const int64_t axis = n.axis("dim", -1);
  Values parts;
  for (const char* name : {"prepend", "self", "append"})
    if (n.find(name)) parts.push_back(n.promoted(name));
  Expr x = concat(n.b, parts, axis);
  constexpr int64_t highestOrder = 64;
  if (n.integer("n", 1) > highestOrder) unsupported("its order is above ", highestOrder);
  for (int64_t order = n.integer("n", 1); order > 0; --order) {
    const Expr later = x.slice({{axis, 1, INT64_MAX}});
    x = later.binary(x->dtype() == DType::Bool ? Binary::Xor : Binary::Sub, x.narrow(axis, 0, later->dim(axis)));
  }
  return x;
}

// The amounts come in pairs, from the last axis backwards.
Expr padInMode(const Reading& n, Pad::Mode mode) {
  const Shape amounts = n.sizes(1);
  const size_t rank = n[0]->shape().size();
  if (amounts.size() % 2 != 0 || amounts.size() > 2 * rank)
    invalid("the padding ", amounts, " does not fit ", n[0]->type());
  Shape before(rank);
  Shape after(rank);
  for (size_t i = 0; i < amounts.size(); ++i) (i % 2 == 0 ? before : after)[rank - 1 - (i / 2)] = amounts[i];
  if (mode == Pad::Mode::Constant) return n[0].pad(before, after, mode, n.promoted("value", 0));
  n.find("value");
  if (mode != Pad::Mode::Reflect) return n[0].pad(before, after, mode);
  // Cropping comes last, since the mirror image at one end may hold elements that the other end loses.
  const auto each = [](Shape sizes, Dim (*limit)(const Dim&, const Dim&)) {
    for (Dim& size : sizes) size = limit(size, 0);
    return sizes;
  };
  return n[0].pad(each(before, max), each(after, max), mode).pad(each(before, min), each(after, min));
}

Expr padByOp(const Reading& n) { return padInMode(n, n.variant<Pad::Mode>()); }

Expr pad(const Reading& n) {
  return padInMode(n, n.choice<Pad::Mode>("mode", {"constant", "reflect", "symmetric", "replicate", "circular"}));
}

}  // namespace

Rows assemblyRows() {
  static const Row rows[] = {
      {"cat concat concatenate", cat},
      {"stack", [](const Reading& n) { return stack(n.b, promotedParts(n), n.integer("dim", 0)); }},
      {"hstack", hstack},
      {"vstack", [](const Reading& n) { return concat(n.b, promotedParts(n, 2), 0); }},
      {"repeat tile", tile},
      {"repeat_interleave", repeatInterleave},
      {"roll", roll},
      {"flip", [](const Reading& n) { return n[0].reverse(n.ints("dims")); }},
      {"tril", triangle, 0},
      {"triu", triangle, 1},
      {"diff", diff},
      {"pad", pad},
      {"constant_pad_nd", padByOp, static_cast<int>(Pad::Mode::Constant)},
      {"reflection_pad1d reflection_pad2d reflection_pad3d", padByOp, static_cast<int>(Pad::Mode::Reflect)},
      {"replication_pad1d replication_pad2d replication_pad3d", padByOp, static_cast<int>(Pad::Mode::Edge)},
  };
  return rows;
}

}  // namespace ferry::pytorch
