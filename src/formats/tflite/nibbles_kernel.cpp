#include <algorithm>

#include "base/error.h"
#include "formats/tflite/nibbles.h"

namespace ferry::tflite {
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

class Unpacked final : public Source {
 public:
  Unpacked(SourcePtr packed, uint64_t count, bool isSigned)
      : packed_(std::move(packed)), count_(count), sign_(isSigned ? 8 : 0) {}
  uint64_t size() const override { return count_; }

  void read(uint64_t offset, std::span<std::byte> out) const override {
    const size_t skipped = offset % 2;
    const Bytes pairs = readBytes(*packed_, offset / 2, (skipped + out.size() + 1) / 2);
    for (size_t i = 0; i < out.size(); ++i) {
      const size_t position = i + skipped;
      const int nibble = std::to_integer<int>(pairs[position / 2] >> (position % 2 * 4)) & 15;
      out[i] = static_cast<std::byte>((nibble ^ sign_) - sign_);
    }
  }

 private:
  SourcePtr packed_;
  uint64_t count_;
  int sign_;
};

}  // namespace

SourcePtr packedNibbles(SourcePtr bytes) { return std::make_shared<Packed>(std::move(bytes)); }

SourcePtr unpackedNibbles(SourcePtr packed, uint64_t count, bool isSigned) {
  if (packed->size() != (count + 1) / 2) invalid(packed->size(), " bytes cannot hold ", count, " 4-bit integers");
  return std::make_shared<Unpacked>(std::move(packed), count, isSigned);
}

}  // namespace ferry::tflite
