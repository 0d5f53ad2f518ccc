#include "ops/indexing.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.h"
#include "ops/checks/operands.h"
#include "ops/formulas/indices.h"
#include "ops/kernels/elementwise_kernel.h"

namespace ferry {
namespace {

constexpr std::array<std::string_view, 5> combineNames{"replace", "add", "mul", "min", "max"};

int64_t countOf(const Ints& shape, int64_t begin, int64_t end) {
  return product(Ints(shape.begin() + begin, shape.begin() + end));
}

// Each row of indices as a position among the elements of `sizes`.
Ints checkedPositions(const Tensor& indices, const Ints& sizes, bool wraps) {
  Ints positions;
  size_t axis = 0;
  for (const int64_t index : indices.ints()) {
    const int64_t size = sizes[axis];
    if (index >= size || index < (wraps ? -size : 0)) invalid("index ", index, " is out of range for size ", size);
    if (axis == 0) positions.push_back(0);
    positions.back() = (positions.back() * size) + (index < 0 ? index + size : index);
    axis = (axis + 1) % sizes.size();
  }
  return positions;
}

// Reads x as [batch, outer, indexed, inner], where the indexed axes are [first, end), and the positions as [batch, n].
void gatherRows(Tensors inputs, int64_t batchAxes, int64_t first, int64_t end, bool wraps, const Tensor& result) {
  if (result.count() == 0) return;
  const Tensor& x = inputs[0];
  const Ints& shape = x.shape();
  const Ints positions = checkedPositions(inputs[1], {shape.begin() + first, shape.begin() + end}, wraps);
  const int64_t rowBytes = countOf(shape, end, x.rank()) * byteSize(x.dtype());
  const int64_t blockBytes = countOf(shape, first, end) * rowBytes;
  const int64_t outer = countOf(shape, batchAxes, first);
  const int64_t perBatch = std::ssize(positions) / countOf(shape, 0, batchAxes);
  const int64_t blocks = countOf(shape, 0, first);
  const std::byte* source = x.bytes().data();
  std::byte* destination = result.bytes().data();
  for (int64_t block = 0; block < blocks; ++block)
    for (const int64_t position : std::span(positions).subspan(block / outer * perBatch, perBatch))
      destination = std::copy_n(source + (block * blockBytes) + (position * rowBytes), rowBytes, destination);
}

Shape sharedBatch(const Type& x, const Type& indices, int64_t batchAxes) {
  requireIndices(indices.element);
  return unifyShapes(part(x.shape(), 0, batchAxes), part(indices.shape(), 0, batchAxes));
}

Shape gatheredShape(const Type& x, const Type& indices, int64_t batchAxes) {
  const Shape batch = sharedBatch(x, indices, batchAxes);
  const int64_t depth = indices.dim(-1).value();
  if (depth < 1 || depth > x.rank() - batchAxes) invalid("indices of shape ", indices.shape(), " do not fit ", x);
  return joined(joined(batch, part(indices.shape(), batchAxes, indices.rank() - 1)),
                part(x.shape(), batchAxes + depth, x.rank()));
}

void requireElementIndices(const Type& x, const Type& indices, int64_t axis) {
  requireIndices(indices.element);
  requireAxis(axis, x.rank());
  requireEntries(indices.shape().size(), x);
  for (int64_t other = 0; other < x.rank(); ++other)
    if (other != axis && less(x.dim(other), indices.dim(other)) == 1)
      invalid("indices of shape ", indices.shape(), " do not fit ", x);
}

// Where the elements that the indices name lie in the flattened x.
Expr elementPositions(const Expr& x, Value* indices, int64_t axis, bool wraps) {
  Builder& b = x.builder();
  const Expr narrow = Expr(b, indices).cast(DType::Int32);
  Shape strides = stridesOf(x->shape());
  const Expr stride = sizeScalar(b, std::exchange(strides[axis], 0), DType::Int32);
  return withOwnOffsets((wraps ? unwrapped(narrow, {x->dim(axis)}) : narrow) * stride, strides);
}

}  // namespace

Binary::Kind arithmeticOf(Combine combine) {
  static constexpr std::array kinds{Binary::Add, Binary::Mul, Binary::Min, Binary::Max};
  return kinds.at(static_cast<size_t>(combine) - 1);
}

void Gather::fields(Fields& field) {
  field("axis", axis, Role::Axis);
  field("batchAxes", batchAxes);
  field("wraps", wraps);
}

Type Gather::infer(Operands operands) const {
  requireCount(operands, 2);
  const Type& x = operands[0];
  const Type& indices = operands[1];
  requireAxis(axis, x.rank());
  const Shape batch = sharedBatch(x, indices, batchAxes);
  const Shape front = joined(batch, part(x.shape(), batchAxes, axis));
  return x.withShape(
      joined(joined(front, part(indices.shape(), batchAxes, indices.rank())), part(x.shape(), axis + 1, x.rank())));
}

void Gather::evaluate(Tensors inputs, Results results) const {
  gatherRows(inputs, batchAxes, axis, axis + 1, wraps, results[0]);
}

std::optional<Alignment> Gather::alignment(Operands operands) const {
  if (batchAxes > 0 || operands[1].rank() > 1) return std::nullopt;
  return Alignment{{axis}, operands[1].rank() == 0, 1};
}

void GatherNd::fields(Fields& field) {
  field("batchAxes", batchAxes);
  field("wraps", wraps);
}

Type GatherNd::infer(Operands operands) const {
  requireCount(operands, 2);
  return operands[0].withShape(gatheredShape(operands[0], operands[1], batchAxes));
}

void GatherNd::evaluate(Tensors inputs, Results results) const {
  gatherRows(inputs, batchAxes, batchAxes, batchAxes + inputs[1].shape().back(), wraps, results[0]);
}

void GatherElements::fields(Fields& field) {
  field("axis", axis, Role::Axis);
  field("wraps", wraps);
}

Type GatherElements::infer(Operands operands) const {
  requireCount(operands, 2);
  requireElementIndices(operands[0], operands[1], axis);
  return operands[0].withShape(operands[1].shape());
}

Value* GatherElements::decompose(Builder& b, const Values& inputs) const {
  const Expr x(b, inputs[0]);
  return x.reshape({-1}).apply(Gather(), {elementPositions(x, inputs[1], axis, wraps)});
}

void ScatterNd::fields(Fields& field) {
  field("combine", combine, combineNames);
  field("wraps", wraps);
}

Type ScatterNd::infer(Operands operands) const {
  requireCount(operands, 3);
  requireSameElement(operands[0], operands[2]);
  unifyShapes(gatheredShape(operands[0], operands[1], 0), operands[2].shape());
  return operands[0];
}

void ScatterNd::evaluate(Tensors inputs, Results results) const {
  const Ints& shape = inputs[0].shape();
  const int64_t depth = inputs[1].shape().back();
  const Ints positions = checkedPositions(inputs[1], {shape.begin(), shape.begin() + depth}, wraps);
  const int64_t row = countOf(shape, depth, inputs[0].rank());
  withWideType(inputs[0].dtype(), [&]<class Wide>(Wide, DType wide) {
    const Tensor result(wide, shape);
    std::ranges::copy(inputs[0].converted(wide).bytes(), result.bytes().begin());
    const Tensor updates = inputs[2].converted(wide);
    const Wide* update = updates.as<Wide>().data();
    for (const int64_t position : positions)
      for (Wide& element : result.as<Wide>().subspan(position * row, row))
        element = combine == Combine::Replace ? *update++ : combineElements(arithmeticOf(combine), element, *update++);
    results[0] = result.converted(inputs[0].dtype());
  });
}

void ScatterElements::fields(Fields& field) {
  field("axis", axis, Role::Axis);
  field("combine", combine, combineNames);
  field("wraps", wraps);
}

Type ScatterElements::infer(Operands operands) const {
  requireCount(operands, 3);
  requireElementIndices(operands[0], operands[1], axis);
  requireSameElement(operands[0], operands[2]);
  unifyShapes(operands[1].shape(), operands[2].shape());
  return operands[0];
}

Value* ScatterElements::decompose(Builder& b, const Values& inputs) const {
  const Expr x(b, inputs[0]);
  const Expr positions = elementPositions(x, inputs[1], axis, wraps).reshape({-1, 1});
  return x.reshape({-1}).apply(ScatterNd{combine}, {positions, Expr(b, inputs[2]).reshape({-1})}).reshape(x->shape());
}

void OneHot::fields(Fields& field) {
  field("axis", axis, Role::Axis);
  field("depth", depth);
}

Type OneHot::infer(Operands operands) const {
  requireCount(operands, 3);
  requireIndices(operands[0].element);
  requireAxis(axis, operands[0].rank() + 1);
  requireScalar(operands[1]);
  requireScalar(operands[2]);
  requireSameElement(operands[1], operands[2]);
  Shape shape = operands[0].shape();
  shape.insert(shape.begin() + axis, depth);
  return operands[1].withShape(shape);
}

Value* OneHot::decompose(Builder& b, const Values& inputs) const {
  const Expr indices = Expr(b, inputs[0]).unsqueeze({axis});
  const Expr classes = iota(b, depth, indices->dtype()).alongAxis(axis, indices->rank());
  return indices.binary(Binary::Equal, classes).select(inputs[1], inputs[2]);
}

Type NonZero::infer(Operands operands) const {
  requireCount(operands, 1);
  requireBools(operands[0]);
  return {DType::Int64, {Dim::symbol(), operands[0].rank()}};
}

void NonZero::evaluate(Tensors inputs, Results results) const {
  const Tensor& x = inputs[0];
  const Ints strides = denseStrides(x.shape());
  Ints coordinates;
  int64_t count = 0;
  for (int64_t position = 0; position < x.count(); ++position) {
    if (x.as<uint8_t>()[position] == 0) continue;
    ++count;
    for (int64_t axis = 0; axis < x.rank(); ++axis) coordinates.push_back(position / strides[axis] % x.shape()[axis]);
  }
  results[0] = Tensor::ofInts(DType::Int64, {count, x.rank()}, coordinates);
}

std::vector<Op> indexingOps() {
  return {Gather(), GatherNd(), GatherElements(), ScatterNd(), ScatterElements(), OneHot(), NonZero()};
}

}  // namespace ferry
