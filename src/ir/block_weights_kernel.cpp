#include <algorithm>
#include <cmath>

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

void checkShapes(const BlockWeights& blocks) {
  const Ints& shape = blocks.steps.shape();
  const Ints& counts = blocks.scales.shape();
  const bool tiles =
      shape.size() == 2 && counts.size() == 2 && counts[0] == shape[0] && counts[1] > 0 && shape[1] % counts[1] == 0;
  if (!tiles || (blocks.zeroPoints && blocks.zeroPoints->shape() != counts))
    invalid("weights of shape ", shape, " do not fit scales of shape ", counts);
}

// Turns n into -1 - n in each block whose scale is negative. That mirrors the integers within their range.
Constant mirrored(const Constant& integers, const Constant& scales) {
  const auto slab = [integers, scales](int64_t begin, int64_t end) {
    const Tensor result = integers.rows(begin, end).load();
    const Tensor signs = scales.rows(begin, end).load().converted(DType::Float32);
    const auto size = static_cast<size_t>(integers.shape()[1] / scales.shape()[1]);
    for (size_t block = 0; block < signs.as<float>().size(); ++block) {
      const int8_t mask = signs.as<float>()[block] < 0 ? -1 : 0;
      for (int8_t& integer : result.as<int8_t>().subspan(block * size, size))
        integer = static_cast<int8_t>(integer ^ mask);
    }
    return result;
  };
  return Constant::computed(DType::Int8, integers.shape(), slab, true, integers.cost() + 1);
}

Constant magnitudesOf(const Constant& scales, float least) {
  const auto slab = [scales, least](int64_t begin, int64_t end) {
    const Tensor result = scales.rows(begin, end).load().converted(DType::Float32);
    for (float& scale : result.as<float>()) scale = std::max(std::abs(scale), least);
    return result.converted(scales.dtype());
  };
  return Constant::computed(scales.dtype(), scales.shape(), slab, true, scales.cost() + 1);
}

}  // namespace

std::optional<BlockWeights> withPositiveScales(const BlockWeights& blocks) {
  constexpr float leastHalf = 0x1p-24F;
  constexpr float leastOfLargest = 0x1p-10F;  // beside which leastHalf can stand for zero
  checkShapes(blocks);
  float least = INFINITY;
  float largest = 0;
  const Tensor scales = blocks.scales.load().converted(DType::Float32);
  for (const float scale : scales.as<float>()) {
    if (!(std::abs(scale) <= highestOf(DType::Float16))) return std::nullopt;
    least = std::min(least, scale);
    largest = std::max(largest, std::abs(scale));
  }
  if (largest < leastOfLargest) return std::nullopt;
  BlockWeights result = blocks;
  if (least < leastHalf) result.scales = magnitudesOf(blocks.scales, leastHalf);
  if (least >= 0) return result;
  const Constant zeros = Constant::splat(Tensor::zeros(DType::Int8, {}), scales.shape());
  result.steps = mirrored(blocks.steps, blocks.scales);
  result.zeroPoints = mirrored(blocks.zeroPoints.value_or(zeros), blocks.scales);
  return result;
}

BlockWeights BlockWeights::rows(int64_t begin, int64_t end) const {
  BlockWeights part = *this;
  part.steps = steps.rows(begin, end);
  part.scales = scales.rows(begin, end);
  if (zeroPoints) part.zeroPoints = zeroPoints->rows(begin, end);
  return part;
}

Constant widened(const BlockWeights& blocks) {
  checkShapes(blocks);
  const auto slab = [blocks](int64_t begin, int64_t end) { return floatsOf(blocks.rows(begin, end)); };
  return Constant::computed(DType::Float32, blocks.steps.shape(), slab, true, blocks.steps.cost() + 1);
}

}  // namespace ferry
