#include "formats/mnn/write/compression.h"

#include "base/plan.h"
#include "ir/block_weights.h"

namespace ferry::mnn {
namespace {

constexpr int lowestOfFourBits = -8;

// The sizes, a palette of all 16 steps, and then two indices to a byte.
SourcePtr indexed(const Constant& steps) {
  const auto bytes = std::make_shared<Plan>();
  const auto append = [&](DType dtype, const Ints& numbers) {
    bytes->append(Tensor::ofInts(dtype, {std::ssize(numbers)}, numbers).bytes());
  };
  append(DType::UInt8, {2});
  append(DType::UInt32, steps.shape());
  append(DType::UInt8, {16});
  append(DType::Int8, sequence(lowestOfFourBits, -lowestOfFourBits));
  const int64_t width = steps.shape()[1] / 2;
  const auto pairs = [steps, width](int64_t begin, int64_t end) {
    const Tensor given = steps.rows(begin, end).load();
    Tensor packed(DType::UInt8, {end - begin, width});
    const int8_t* step = given.as<int8_t>().data();
    for (uint8_t& pair : packed.as<uint8_t>()) {
      pair = static_cast<uint8_t>(((step[0] - lowestOfFourBits) << 4) | (step[1] - lowestOfFourBits));
      step += 2;
    }
    return packed;
  };
  bytes->append(Constant::computed(DType::UInt8, {steps.shape()[0], width}, pairs).bytes());
  return bytes;
}

Constant offsetsAndScales(const BlockWeights& blocks, int lowest) {
  const int64_t count = blocks.scales.shape()[1];
  return Constant::computed(DType::Float32, {blocks.scales.shape()[0], count, 2}, [=](int64_t begin, int64_t end) {
    const std::vector<double> scales = blocks.scales.rows(begin, end).reals();
    const std::vector<double> zeroPoints = blocks.zeroPoints->rows(begin, end).reals();
    std::vector<double> pairs;
    for (size_t i = 0; i < scales.size(); ++i)
      pairs.insert(pairs.end(), {(lowest - zeroPoints[i]) * scales[i], scales[i]});
    return Tensor::ofReals(DType::Float32, {end - begin, count, 2}, pairs);
  });
}

Encoded encodeBlocks(const BlockWeights& blocks) {
  const bool isNarrow = blocks.bits <= 4;
  Encoded encoded{isNarrow ? fb::Encoding::Indexed : fb::Encoding::Int8,
                  isNarrow ? indexed(blocks.steps) : blocks.steps.bytes(),
                  blocks.scales.converted(DType::Float32).bytes()};
  if (blocks.zeroPoints) {
    encoded.lowest = isNarrow ? lowestOfFourBits : INT8_MIN;
    encoded.scales = offsetsAndScales(blocks, encoded.lowest).bytes();
  }
  return encoded;
}

}  // namespace

bool canEncode(const BlockWeights& blocks) {
  constexpr int64_t smallestBlock = 32;
  return blocks.blockSize() % smallestBlock == 0;
}

Encoded encode(const kit::Term& weights) {
  if (weights.blocks) return encodeBlocks(*weights.blocks);
  const Constant& given = *weights.constant();
  if (!weights.isQuantized())
    return {given.dtype() == DType::Float16 ? fb::Encoding::Float16 : fb::Encoding::None, given.bytes(),
            memorySource("")};
  const Constant scales = Tensor::ofReals(DType::Float32, {given.shape()[0]}, given.element().quantization->scales);
  return {fb::Encoding::Int8, given.bytes(), scales.bytes()};
}

}  // namespace ferry::mnn
