#include "ops/assembly.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "ops/checks/operands.h"
#include "ops/formulas/expr.h"
#include "ops/indexing.h"

namespace ferry {
namespace {

// Where the box that starts at `begin` lies within a dense tensor.
View boxIn(const Tensor& whole, const Ints& begin) {
  View view{denseStrides(whole.shape())};
  for (size_t axis = 0; axis < begin.size(); ++axis) view.offset += begin[axis] * view.strides[axis];
  return view;
}

void place(const Tensor& part, const Tensor& whole, const Ints& begin) {
  copyElements(part.shape(), byteSize(part.dtype()), part.bytes().data(), {denseStrides(part.shape())},
               whole.bytes().data(), boxIn(whole, begin));
}

// The element that padding shows at an index outside the axis.
int64_t sourceIndex(Pad::Mode mode, int64_t index, int64_t size) {
  if (mode == Pad::Mode::Edge || size == 1) return std::clamp<int64_t>(index, 0, size - 1);
  if (mode == Pad::Mode::Wrap) return floorMod(index, size).value();
  const int64_t repeatedEdges = mode == Pad::Mode::Symmetric ? 1 : 0;
  const int64_t period = 2 * (size - 1 + repeatedEdges);
  const int64_t phase = floorMod(index, period).value();
  return phase < size ? phase : period - repeatedEdges - phase;
}

Tensor extended(const Tensor& x, int64_t axis, Pad::Mode mode, int64_t before, int64_t after) {
  const int64_t size = x.shape()[axis];
  Ints indices = sequence(-before, size + after);
  for (int64_t& index : indices) index = sourceIndex(mode, index, size);
  Ints shape = x.shape();
  shape[axis] = std::ssize(indices);
  Tensor result(x.element(), shape);
  Gather{axis}.evaluate(std::array{x, Tensor::ofInts(DType::Int64, {shape[axis]}, indices)}, {&result, 1});
  return result;
}

}  // namespace

Type Concat::infer(Operands operands) const {
  requireAxis(axis, operands[0].rank());
  Shape shape = operands[0].shape();
  Dim total = 0;
  for (const Type& part : operands) {
    requireSameElement(operands[0], part);
    requireEntries(shape.size(), part);
    shape[axis] = part.dim(axis);
    shape = unifyShapes(shape, part.shape());
    total = total + part.dim(axis);
  }
  shape[axis] = total;
  return operands[0].withShape(shape);
}

void Concat::evaluate(Tensors inputs, Results results) const {
  Ints begin(results[0].shape().size());
  for (const Tensor& part : inputs) {
    place(part, results[0], begin);
    begin[axis] += part.shape()[axis];
  }
}

void Split::fields(Fields& field) {
  field("axis", axis, Role::Axis);
  field("sizes", sizes);
}

Types Split::infer(Operands operands) const {
  requireCount(operands, 1);
  const Type& x = operands[0];
  requireAxis(axis, x.rank());
  if (sizes.empty() || provablyDifferent(Dim::make(Dim::Form::Sum, sizes), x.dim(axis)))
    invalid("the sizes ", sizes, " do not add up to ", x.dim(axis));
  Types results;
  Shape shape = x.shape();
  for (const Dim& size : sizes) {
    shape[axis] = size;
    results.push_back(x.withShape(shape));
  }
  return results;
}

void Split::evaluate(Tensors inputs, Results results) const {
  Ints begin(inputs[0].shape().size());
  for (Tensor& part : results) {
    part = viewed(inputs[0], part.shape(), boxIn(inputs[0], begin));
    begin[axis] += part.shape()[axis];
  }
}

Values Split::decompose(Builder& b, const Values& inputs) const {
  Values parts;
  Dim begin = 0;
  for (const Dim& size : sizes) {
    parts.push_back(Expr(b, inputs[0]).narrow(axis, begin, size));
    begin = begin + size;
  }
  return parts;
}

Type Tile::infer(Operands operands) const {
  requireCount(operands, 1);
  requireEntries(repeats.size(), operands[0]);
  requireNotNegative(repeats);
  Shape shape = operands[0].shape();
  for (size_t axis = 0; axis < shape.size(); ++axis) shape[axis] = shape[axis] * repeats[axis];
  return operands[0].withShape(shape);
}

void Tile::evaluate(Tensors inputs, Results results) const {
  const Ints strides = denseStrides(inputs[0].shape());
  Ints shape;
  View view;
  for (size_t axis = 0; axis < repeats.size(); ++axis) {
    shape.insert(shape.end(), {repeats[axis].value(), inputs[0].shape()[axis]});
    view.strides.insert(view.strides.end(), {0, strides[axis]});
  }
  results[0] = viewed(inputs[0], shape, view).reshaped(results[0].shape());
}

std::optional<Alignment> Tile::alignment(Operands /*operands*/) const {
  return Alignment{differingAxes(repeats, Shape(repeats.size(), 1))};
}

void Pad::fields(Fields& field) {
  static constexpr std::array<std::string_view, 5> modes{"constant", "reflect", "symmetric", "edge", "wrap"};
  field("before", before, Role::Offsets);
  field("after", after, Role::Offsets);
  field("mode", mode, modes);
}

Type Pad::infer(Operands operands) const {
  requireCount(operands, mode == Mode::Constant ? 2 : 1);
  const Type& x = operands[0];
  if (mode == Mode::Constant) {
    requireSameElement(x, operands[1]);
    requireScalar(operands[1]);
  }
  requireEntries(before.size(), x);
  requireEntries(after.size(), x);
  requireNotNegative(joined(before, after));
  Shape shape = x.shape();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Dim added = before[axis] + after[axis];
    if (mode != Mode::Constant && shape[axis] == 0 && added.lowerBound() > 0)
      invalid("axis ", axis, " has no element to pad with");
    shape[axis] = shape[axis] + added;
  }
  return x.withShape(shape);
}

void Pad::evaluate(Tensors inputs, Results results) const {
  Tensor& result = results[0];
  if (result.count() == 0) return;
  if (mode == Mode::Constant) {
    copyElements({result.count()}, byteSize(result.dtype()), inputs[1].bytes().data(), {{0}}, result.bytes().data(),
                 {{1}});
    return place(inputs[0], result, fixedSizes(before));
  }
  const Ints axes = differingAxes(shapeOf(inputs[0].shape()), shapeOf(result.shape()));
  result = inputs[0];
  for (const int64_t axis : axes) result = extended(result, axis, mode, before[axis].value(), after[axis].value());
}

std::optional<Alignment> Pad::alignment(Operands /*operands*/) const {
  Ints acting = sequence(0, std::ssize(before));
  std::erase_if(acting, [&](int64_t axis) { return before[axis] == 0 && after[axis] == 0; });
  return Alignment{acting, false, 1};
}

Type UpdateSlice::infer(Operands operands) const {
  requireCount(operands, 2);
  const Type& x = operands[0];
  const Type& update = operands[1];
  requireSameElement(x, update);
  requireEntries(begin.size(), x);
  requireEntries(begin.size(), update);
  requireNotNegative(begin);
  for (int64_t axis = 0; axis < x.rank(); ++axis)
    if (less(x.dim(axis), begin[axis] + update.dim(axis)) == 1)
      invalid("the update ", update, " at ", begin, " does not lie within ", x);
  return x;
}

void UpdateSlice::evaluate(Tensors inputs, Results results) const {
  place(inputs[0], results[0], {});
  place(inputs[1], results[0], fixedSizes(begin));
}

// Grows the update to the whole of one axis after another, with what lies before and after it in x.
Value* UpdateSlice::decompose(Builder& b, const Values& inputs) const {
  const Expr x(b, inputs[0]);
  Expr grown(b, inputs[1]);
  Shape corner = begin;
  for (const int64_t axis : differingAxes(grown->shape(), x->shape())) {
    const auto neighbour = [&](const Dim& from, const Dim& size) {
      Slice box{corner, grown->shape(), Ints(corner.size(), 1)};
      box.begin[axis] = from;
      box.shape[axis] = size;
      return x.apply(box);
    };
    const Dim end = begin[axis] + grown->dim(axis);
    grown = concat(b, {neighbour(0, begin[axis]), grown, neighbour(end, x->dim(axis) - end)}, axis);
    corner[axis] = 0;
  }
  return grown;
}

std::vector<Op> assemblyOps() { return {Concat(), Split(), Tile(), Pad(), UpdateSlice()}; }

}  // namespace ferry
