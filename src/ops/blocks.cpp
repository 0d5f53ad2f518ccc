#include "ops/blocks.h"

#include <algorithm>

#include "base/error.h"
#include "ops/checks/layers.h"
#include "ops/formulas/expr.h"

namespace ferry {
namespace {

void blockFields(Fields& field, Ints& block, Shape& before, Shape& after) {
  field("block", block);
  field("before", before);
  field("after", after);
}

void check(const Type& x, const Ints& block, const Shape& before, const Shape& after) {
  const bool fits = std::ssize(block) < x.rank() && before.size() == block.size() && after.size() == block.size();
  if (!fits || std::ranges::any_of(block, [](int64_t size) { return size < 1; }))
    invalid("the block ", block, " with the edges ", before, " and ", after, " does not suit the shape ", x.shape());
}

// From [batch, size, block, size, block, ..., rest] to [block, block, ..., batch, size, size, ..., rest].
Ints blocksFirst(int64_t count) {
  Ints order;
  for (int64_t i = 0; i < count; ++i) order.push_back(2 + (2 * i));
  order.push_back(0);
  for (int64_t i = 0; i <= count; ++i) order.push_back(1 + (2 * i));
  return order;
}

// The first of those two shapes, for a tensor whose blocks are in the batch.
Shape interleaved(const Shape& batched, const Ints& block) {
  Shape shape{floorDiv(batched[0], product(block))};
  for (size_t i = 0; i < block.size(); ++i) shape.insert(shape.end(), {batched[i + 1], block[i]});
  shape.push_back(elementCount(part(batched, std::ssize(block) + 1, std::ssize(batched))));
  return shape;
}

}  // namespace

Shape afterBatch(const Shape& amounts, int64_t rank) {
  Shape all = joined({0}, amounts);
  all.resize(static_cast<size_t>(rank));
  return all;
}

void SpaceToBatch::fields(Fields& field) { blockFields(field, block, before, after); }

Type SpaceToBatch::infer(Operands operands) const {
  check(operands[0], block, before, after);
  Shape shape = operands[0].shape();
  shape[0] = shape[0] * product(block);
  for (size_t i = 0; i < block.size(); ++i)
    shape[i + 1] = dividedExactly(shape[i + 1] + before[i] + after[i], block[i]);
  return operands[0].withShape(shape);
}

Value* SpaceToBatch::decompose(Builder& b, const Values& inputs) const {
  const Expr x(b, inputs[0]);
  const Shape result = infer(typesOf(inputs)).shape();
  return x.pad(afterBatch(before, x->rank()), afterBatch(after, x->rank()))
      .reshape(interleaved(result, block))
      .transpose(blocksFirst(std::ssize(block)))
      .reshape(result);
}

void BatchToSpace::fields(Fields& field) { blockFields(field, block, before, after); }

Type BatchToSpace::infer(Operands operands) const {
  check(operands[0], block, before, after);
  Shape shape = operands[0].shape();
  shape[0] = dividedExactly(shape[0], product(block));
  for (size_t i = 0; i < block.size(); ++i) shape[i + 1] = shape[i + 1] * block[i] - before[i] - after[i];
  return operands[0].withShape(shape);
}

Value* BatchToSpace::decompose(Builder& b, const Values& inputs) const {
  const Expr x(b, inputs[0]);
  const Shape none(block.size());
  const Shape whole = BatchToSpace{block, none, none}.infer(typesOf(inputs)).shape();
  const Shape result = infer(typesOf(inputs)).shape();
  const Ints order = blocksFirst(std::ssize(block));
  Expr spread = x.reshape(permuted(interleaved(x->shape(), block), order)).transpose(inverse(order)).reshape(whole);
  for (size_t i = 0; i < block.size(); ++i)
    spread = spread.narrow(static_cast<int64_t>(i) + 1, before[i], result[i + 1]);
  return spread;
}

std::vector<Op> blocksOps() { return {SpaceToBatch(), BatchToSpace()}; }

}  // namespace ferry
