#include "formats/mindspore/read/compression.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>
#include <functional>
#include <map>

#include "formats/encodings/flatbuffer/flatbuffer_file.h"

namespace ferry::mindspore {
namespace {

// These codes can spend no bits at all on an element, so the file's size is no bound.
constexpr int64_t mostElements = int64_t{1} << 30;

class BitReader {
 public:
  explicit BitReader(std::span<const std::byte> bytes) : bytes_(bytes) {}

  uint64_t highFirst(int count) {
    uint64_t value = 0;
    for (int i = 0; i < count; ++i) value = value << 1 | next(7);
    return value;
  }

  uint64_t lowFirst(int count) {
    uint64_t value = 0;
    for (int i = 0; i < count; ++i) value |= next(0) << i;
    return value;
  }

  void skip(uint64_t count) { position_ += count; }
  void alignTo(uint64_t bits) { position_ = (position_ + bits - 1) / bits * bits; }

 private:
  uint64_t next(unsigned flip) {
    if (position_ / 8 >= bytes_.size()) invalid("compressed weights end too early");
    const uint64_t bit = std::to_integer<uint64_t>(bytes_[position_ / 8]) >> ((position_ % 8) ^ flip) & 1;
    ++position_;
    return bit;
  }

  std::span<const std::byte> bytes_;
  uint64_t position_ = 0;
};

// Takes the elements one by one, as the bits that they are stored in.
class Sink {
 public:
  explicit Sink(const Tensor& tensor)
      : bytes_(tensor.bytes()), width_(byteSize(tensor.dtype())), count_(tensor.count()) {}

  int64_t count() const { return count_; }
  void set(int64_t index, int64_t bits) const {
    if (index >= count_) invalid("compressed weights hold too many elements");
    std::memcpy(&bytes_[index * width_], &bits, width_);
  }

 private:
  std::span<std::byte> bytes_;
  int64_t width_;
  int64_t count_;
};

struct Encoding {
  fb::Compression method;
  bool isHuffman;
  int bits;
  Ints zeroPoints;
};

// Every integer is stored with half its range added.
int64_t centred(uint64_t stored, int bits) { return static_cast<int64_t>(stored) - (int64_t{1} << (bits - 1)); }

void unpack(BitReader in, int bits, const Sink& out) {
  for (int64_t i = 0; i < out.count(); ++i) out.set(i, centred(in.lowFirst(bits), bits));
}

// The values that occur, which the elements then name by number.
class Palette {
 public:
  Palette(BitReader& in, int bits) {
    const uint64_t count = in.highFirst(bits);
    values_.resize(count == 0 ? size_t{1} << bits : count);
    for (int64_t& value : values_) value = centred(in.highFirst(bits), bits);
  }

  int indexBits() const { return std::bit_width(values_.size() - 1); }
  int64_t read(BitReader& in) const {
    const uint64_t index = in.highFirst(indexBits());
    if (index >= values_.size()) invalid("compressed weights name a value that they lack");
    return values_[index];
  }

 private:
  Ints values_;
};

void decodeIndexed(BitReader in, int bits, const Sink& out) {
  const Palette palette(in, bits);
  for (int64_t i = 0; i < out.count(); ++i) out.set(i, palette.read(in));
}

// The elements that differ from their channel's zero point, then the gap before each.
void decodeSparse(BitReader in, const Encoding& encoding, const Sink& out) {
  const int gapBits = static_cast<int>(in.highFirst(8));
  const uint64_t count = in.highFirst(32);
  if (gapBits > 32) invalid("compressed weights are damaged");
  const Palette palette(in, encoding.bits);
  BitReader gaps = in;
  gaps.skip(count * palette.indexBits());
  for (int64_t i = 0; i < out.count(); ++i)
    out.set(i, encoding.zeroPoints[i * std::ssize(encoding.zeroPoints) / out.count()]);
  int64_t position = 0;
  for (uint64_t i = 0; i < count; ++i) {
    position += static_cast<int64_t>(gaps.highFirst(gapBits));
    out.set(position++, palette.read(in));
  }
}

struct EntropyState {
  int64_t value;
  int bits;       // to read next
  uint32_t base;  // which those are added to, for the next state
};

// The decoding table of finite state entropy (tabled asymmetric numeral systems).
std::vector<EntropyState> entropyStates(Ints frequencies, const Ints& values, int tableBits) {
  const uint32_t size = 1U << tableBits;
  if (std::ranges::fold_left(frequencies, int64_t{0}, std::plus()) != size) invalid("compressed weights are damaged");
  std::vector<size_t> symbols(size);
  uint32_t position = 0;
  for (size_t symbol = 0; symbol < frequencies.size(); ++symbol)
    for (int64_t i = 0; i < frequencies[symbol]; ++i) {
      symbols[position] = symbol;
      position = (position + (size >> 1) + (size >> 3) + 3) % size;
    }
  std::vector<EntropyState> states;
  for (const size_t symbol : symbols) {
    const auto rank = static_cast<uint32_t>(frequencies[symbol]++);
    const int bits = std::max(tableBits + 1 - std::bit_width(rank), 0);
    states.push_back({values[symbol], bits, (rank << bits) - size});
  }
  return states;
}

// The stream is a stack of 64-bit words, the last of them partly filled, and it gives the last element first.
void decodeEntropy(BitReader in, const Sink& out) {
  Ints frequencies(in.lowFirst(16));
  Ints values(frequencies.size());
  const int tableBits = static_cast<int>(in.lowFirst(16));
  const uint64_t wordCount = in.lowFirst(32);
  if (tableBits > 16) invalid("compressed weights are damaged");
  for (Ints* list : {&frequencies, &values}) {
    for (int64_t& entry : *list) entry = static_cast<int64_t>(in.lowFirst(32));
    in.alignTo(64);
  }
  std::vector<uint64_t> words;
  while (words.size() < wordCount) words.push_back(in.lowFirst(64));
  std::ranges::reverse(words);
  BitReader stream(std::as_bytes(std::span(words)));
  stream.skip(64 - std::min<uint64_t>(in.lowFirst(8), 64));

  const std::vector<EntropyState> states = entropyStates(frequencies, values, tableBits);
  uint64_t state = stream.lowFirst(tableBits);
  for (int64_t i = out.count(); i-- > 0;) {
    if (state >= states.size()) invalid("compressed weights are damaged");
    out.set(i, states[state].value);
    if (i > 0) state = states[state].base + stream.lowFirst(states[state].bits);
  }
}

std::string_view takeUntil(std::string_view& rest, char end) {
  const std::string_view front = rest.substr(0, rest.find(end));
  rest.remove_prefix(std::min(front.size() + 1, rest.size()));
  return front;
}

// "values#codes#bits", the first two as text with spaces between their items.
void decodeHuffman(std::span<const std::byte> bytes, const Sink& out) {
  std::string_view rest(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  std::string_view values = takeUntil(rest, '#');
  std::string_view codes = takeUntil(rest, '#');
  std::map<uint64_t, int64_t> valueOf;  // by code, behind a leading 1
  while (!codes.empty()) {
    uint64_t code = 1;
    for (const char digit : takeUntil(codes, ' ')) code = code << 1 | (digit == '1' ? 1 : 0);
    const std::string_view value = takeUntil(values, ' ');
    std::from_chars(value.data(), value.data() + value.size(), valueOf[code]);
  }
  BitReader in(std::as_bytes(std::span(rest)));
  for (int64_t i = 0; i < out.count(); ++i) {
    uint64_t code = 1;
    do code = code << 1 | in.highFirst(1);
    while (!valueOf.contains(code));
    out.set(i, valueOf[code]);
  }
}

void decode(const Bytes& bytes, const Encoding& encoding, const Sink& out) {
  const BitReader in(bytes);
  if (encoding.isHuffman) return decodeHuffman(bytes, out);
  switch (encoding.method) {
    case fb::Compression::Indexed: return decodeIndexed(in, encoding.bits, out);
    case fb::Compression::Sparse: return decodeSparse(in, encoding, out);
    case fb::Compression::Entropy:
    case fb::Compression::EntropyIntegers: return decodeEntropy(in, out);
    default: return unpack(in, encoding.bits, out);
  }
}

int bitsOf(const fb::Tensor& tensor) {
  return itemsOf(tensor.quantization()).empty() ? 8 : tensor.quantization()->Get(0)->bits();
}

}  // namespace

bool isCompressed(const fb::Tensor& tensor) {
  const int bits = bitsOf(tensor);
  return tensor.huffman() || tensor.compression() != fb::Compression::None || (bits > 0 && bits < 16 && bits != 8);
}

Constant decompressed(const fb::Tensor& tensor, const Element& element, const Ints& shape, SourcePtr bytes) {
  const Encoding encoding{tensor.compression(), tensor.huffman(), bitsOf(tensor),
                          element.isQuantized() ? element.quantization->zeroPoints : Ints{0}};
  if (encoding.method > fb::Compression::EntropyIntegers) unsupported("we do not know how its weights are compressed");
  if (encoding.method != fb::Compression::Entropy && (encoding.bits < 1 || encoding.bits > 16))
    invalid("its weights are packed in ", encoding.bits, " bits");
  if (product(shape) > mostElements)
    fail(ErrorCode::TooLarge, "compressed weights claim ", product(shape), " elements");
  const auto rows = [=, bytes = std::move(bytes)](int64_t /*begin*/, int64_t /*end*/) {
    const Tensor elements(element, shape);
    decode(readBytes(*bytes, 0, bytes->size()), encoding, Sink(elements));
    return elements;
  };
  return Constant::computed(element, shape, rows, /*inSlabs=*/false);
}

}  // namespace ferry::mindspore
