#include "base/error.h"
#include "ir/block_weights.h"

namespace ferry {
namespace {

Tensor floatsOf(const BlockWeights& blocks) {
  const Tensor steps = blocks.steps.load();
  const Tensor scales = blocks.scales.load().converted(DType::Float32);
  const Tensor zeroPoints = blocks.zeroPoints ? blocks.zeroPoints->load() : Tensor::zeros(DType::Int8, scales.shape());
  const Tensor result(DType::Float32, steps.shape());
  const auto size = static_cast<size_t>(blocks.blockSize());
  const int8_t* step = steps.as<int8_t>().data();
  float* real = result.as<float>().data();
  for (size_t block = 0; block < scales.as<float>().size(); ++block, step += size, real += size) {
    const float scale = scales.as<float>()[block];
    const int8_t zero = zeroPoints.as<int8_t>()[block];
    for (size_t i = 0; i < size; ++i) real[i] = static_cast<float>(step[i] - zero) * scale;
  }
  return result;
}

}  // namespace

BlockWeights BlockWeights::rows(int64_t begin, int64_t end) const {
  BlockWeights part = *this;
  part.steps = steps.rows(begin, end);
  part.scales = scales.rows(begin, end);
  if (zeroPoints) part.zeroPoints = zeroPoints->rows(begin, end);
  return part;
}

Constant widened(const BlockWeights& blocks) {
  const Ints& shape = blocks.steps.shape();
  const Ints& counts = blocks.scales.shape();
  const bool tiles =
      shape.size() == 2 && counts.size() == 2 && counts[0] == shape[0] && counts[1] > 0 && shape[1] % counts[1] == 0;
  if (!tiles || (blocks.zeroPoints && blocks.zeroPoints->shape() != counts))
    invalid("weights of shape ", shape, " do not fit scales of shape ", counts);
  const auto slab = [blocks](int64_t begin, int64_t end) { return floatsOf(blocks.rows(begin, end)); };
  return Constant::computed(DType::Float32, shape, slab, true, blocks.steps.cost() + 1);
}

}  // namespace ferry
