#include <algorithm>

#include "formats/encodings/packing.h"

namespace ferry {
namespace {

class Packed final : public Source {
 public:
  explicit Packed(SourcePtr bytes) : bytes_(std::move(bytes)) {}
  uint64_t size() const override { return (bytes_->size() + 1) / 2; }

  void read(uint64_t offset, std::span<std::byte> out) const override {
    Bytes wide = readBytes(*bytes_, offset * 2, std::min<uint64_t>(out.size() * 2, bytes_->size() - (offset * 2)));
    wide.resize(out.size() * 2);
    for (size_t i = 0; i < out.size(); ++i) out[i] = (wide[2 * i] & std::byte{15}) | (wide[(2 * i) + 1] << 4);
  }

 private:
  SourcePtr bytes_;
};

}  // namespace

Constant unpacked(SourcePtr packed, int bits, DType dtype, const Ints& shape) {
  const auto rows = [packed = std::move(packed), bits, dtype](int64_t begin, int64_t end) {
    const int perByte = 8 / bits;
    const int64_t first = begin / perByte;
    const Bytes bytes = readBytes(*packed, first, ((end + perByte - 1) / perByte) - first);
    const int sign = dtype == DType::Int8 ? 1 << (bits - 1) : 0;
    Tensor result(dtype, {end - begin});
    auto bit = static_cast<size_t>(begin % perByte * bits);
    for (std::byte& element : result.bytes()) {
      const int stored = std::to_integer<int>(bytes[bit / 8] >> (bit % 8)) & ((1 << bits) - 1);
      element = static_cast<std::byte>((stored ^ sign) - sign);
      bit += bits;
    }
    return result;
  };
  return Constant::computed(dtype, {product(shape)}, rows).reshaped(shape);
}

SourcePtr packedNibbles(SourcePtr bytes) { return std::make_shared<Packed>(std::move(bytes)); }

}  // namespace ferry
