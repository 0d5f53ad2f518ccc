// Weights that are packed, and quantized in blocks.
#include <cmath>

#include "formats/encodings/packing.h"
#include "formats/onnx/read/quantization.h"
#include "ops/indexing.h"
#include "ops/linear.h"

namespace ferry::onnx {
namespace {

int bitsOf(const Reading& n) {
  const int64_t bits = n.integer("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) unsupported("its weights have ", bits, " bits");
  return static_cast<int>(bits);
}

// A constant whose bytes each hold several unsigned integers along the last axis.
Expr unpackedInput(const Reading& n, size_t index, const Shape& shape) {
  const int bits = bitsOf(n);
  const Expr packed = n[index].reshape(shape);
  if (!packed->constant()) unsupported("its weights and zero points must be constants");
  if (packed->dtype() != DType::UInt8 || shape.empty()) invalid("its packed weights are ", packed->type());
  Ints sizes = packed->constant()->shape();
  sizes.back() *= 8 / bits;
  return {n.b, n.b.constant(unpacked(packed->constant()->bytes(), bits, DType::UInt8, sizes))};
}

// Without zero points, the middle of the range is zero.
Expr unpackedZeroPoints(const Reading& n, const Shape& blocks) {
  if (!n.hasData(3)) return filled(n.b, blocks, std::exp2(bitsOf(n) - 1), DType::UInt8);
  if (n[3]->dtype() != DType::UInt8) return n[3].reshape(blocks);
  Shape packed = blocks;
  packed.back() = -1;
  return unpackedInput(n, 3, packed).narrow(-1, 0, blocks.back());
}

Expr matMulNBits(const Reading& n) {
  n.refuseInputs({4});
  n.refuseFlags({"weight_prepacked"});
  n.keep(Keep::Always);
  const Expr stored = unpackedInput(n, 1, {n.integer("N"), -1});
  const Expr scales = n[2].reshape({n.integer("N"), -1});
  const Linear linear{scales, unpackedZeroPoints(n, scales->shape()), 1};
  constexpr int64_t int8Accuracy = 4;
  const Blocks form{n.integer("block_size"), bitsOf(n), n.integer("accuracy_level", 0) == int8Accuracy};
  Values operands{dequantizedBlocks(stored, linear, form).narrow(1, 0, n.integer("K"))};
  if (n.hasData(5)) operands.push_back(n[5].cast(DType::Float32));
  return n[0].cast(DType::Float32).apply(Dense(), operands).cast(n[0]->dtype());
}

Expr gatherBlockQuantized(const Reading& n) {
  n.keep(Keep::Always);
  const bool isPacked = !n[0]->isQuantized();
  const Expr stored = isPacked ? unpackedInput(n, 0, n[0]->shape()) : n[0];
  const Linear linear{n[2], isPacked ? unpackedZeroPoints(n, n[2]->shape()) : givenOrNull(n, 3),
                      n.integer("quantize_axis", 1)};
  const Expr table = dequantizedBlocks(stored, linear, {n.integer("block_size", 128), isPacked ? bitsOf(n) : 8});
  const Gather gather{.axis = resolveAxis(n.integer("gather_axis", 0), table->rank()), .wraps = true};
  return table.apply(gather, {n[1]}).cast(n[2]->dtype());
}

}  // namespace

Respellings blockwiseRespellings() {
  static const Respelling rows[] = {
      {"com.microsoft.GatherBlockQuantized", gatherBlockQuantized},
      {"com.microsoft.MatMulNBits", matMulNBits},
  };
  return rows;
}

}  // namespace ferry::onnx
