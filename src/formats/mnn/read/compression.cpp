#include "formats/mnn/read/compression.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "formats/encodings/flatbuffer/flatbuffer_file.h"
#include "ir/block_weights.h"

namespace ferry::mnn {
namespace {

using Palette = std::array<int8_t, 256>;

// Numbers of `bits` each, high bits first.
std::vector<uint8_t> unpacked(const Source& bytes, int bits, int64_t begin, int64_t end) {
  const int64_t firstByte = begin * bits / 8;
  Bytes packed = readBytes(bytes, firstByte, (((end * bits) + 7) / 8) - firstByte);
  packed.resize(packed.size() + 2);
  std::vector<uint8_t> numbers(memorySize(end - begin));
  int64_t position = begin * bits % 8;
  for (uint8_t& number : numbers) {
    const int pair =
        (std::to_integer<int>(packed[position / 8]) << 8) | std::to_integer<int>(packed[(position / 8) + 1]);
    number = static_cast<uint8_t>((pair >> (16 - bits - (position % 8))) & ((1 << bits) - 1));
    position += bits;
  }
  return numbers;
}

// Reads the parts of an indexed or a sparse encoding in turn.
class Cursor {
 public:
  explicit Cursor(SourcePtr bytes) : bytes_(std::move(bytes)) {}

  SourcePtr take(uint64_t size) {
    SourcePtr part = rangeOf(bytes_, position_, size);
    position_ += size;
    return part;
  }

  SourcePtr takePacked(int64_t count, int bits) { return take((product({count, bits}) + 7) / 8); }

  Ints numbers(DType dtype, int64_t count) { return vectorOf(dtype, take(count * byteSize(dtype))).ints(); }
  int64_t number(DType dtype) { return numbers(dtype, 1)[0]; }

  int64_t elementCount(bool hasWideSizes) {
    const int64_t rank = number(DType::UInt8);
    return product(numbers(hasWideSizes ? DType::UInt32 : DType::UInt16, rank));
  }

  // With the number of bits in an index.
  std::pair<Palette, int> palette() {
    Palette palette{};
    const int64_t size = number(DType::UInt8);
    Ints values = numbers(DType::Int8, size == 0 ? std::ssize(palette) : size);
    std::ranges::sort(values);
    std::ranges::transform(values, palette.begin(), [](int64_t value) { return static_cast<int8_t>(value); });
    return {palette, std::max(static_cast<int>(std::bit_width(values.size() - 1)), 1)};
  }

 private:
  SourcePtr bytes_;
  uint64_t position_ = 0;
};

// Each of `groups` equal runs of steps has a scale, and perhaps an offset: real = (step - lowest) * scale + offset.
struct Scaling {
  Constant numbers;  // [groups, 1], or [groups, 2] with the offset first
  double factor;
  int64_t lowest;

  int64_t groups() const { return numbers.shape()[0]; }
  bool hasOffsets() const { return numbers.shape()[1] == 2; }
};

Scaling scalingOf(const fb::CompressedWeights& table, const SourcePtr& bytes) {
  const bool isOld = table.encoding() == fb::Encoding::Int8 && table.lowest() == 0 && std::abs(table.factor()) < 1e-6;
  const int64_t width = table.scale_pairs() != 0 || isOld ? 2 : 1;
  const Constant numbers = vectorOf(table.has_half_scales() ? DType::Float16 : DType::Float32, bytes);
  if (numbers.count() == 0 || numbers.count() % width != 0) invalid("its weights have ", numbers.count(), " scales");
  const int64_t lowest = table.lowest() == 0 ? INT8_MIN : std::min(table.lowest(), 0);
  return {numbers.reshaped({numbers.count() / width, width}), isOld || table.has_integer_scale() ? 1 : table.factor(),
          width == 2 ? lowest : 0};
}

struct Steps {
  Constant values;  // int8 [groups, run]
  int bits = 8;     // that hold each of them
};

Ints runsOf(int64_t count, const Scaling& scaling) {
  if (count == 0 || count % scaling.groups() != 0)
    invalid("it has ", scaling.groups(), " scales for ", count, " weights");
  return {scaling.groups(), count / scaling.groups()};
}

Steps indexedSteps(Cursor cursor, const fb::CompressedWeights& table, const Scaling& scaling) {
  const int64_t count = cursor.elementCount(table.has_wide_sizes());
  const auto [palette, bits] = cursor.palette();
  const SourcePtr indices = cursor.takePacked(count, bits);
  const Ints shape = runsOf(count, scaling);
  const auto rows = [palette, bits, indices, run = shape[1]](int64_t begin, int64_t end) {
    Tensor steps(DType::Int8, {end - begin, run});
    std::ranges::transform(unpacked(*indices, bits, begin * run, end * run), steps.as<int8_t>().begin(),
                           [&](uint8_t index) { return palette[index]; });
    return steps;
  };
  const bool fitsFourBits = std::ranges::all_of(palette, [](int8_t step) { return step >= -8 && step < 8; });
  return {Constant::computed(DType::Int8, shape, rows), fitsFourBits ? 4 : 8};
}

// The steps that are listed come with the distance from the one before. All others stand for zero.
Steps sparseSteps(Cursor cursor, const fb::CompressedWeights& table, const Scaling& scaling) {
  const Ints shape = runsOf(cursor.elementCount(table.has_wide_sizes()), scaling);
  const int64_t count = cursor.number(DType::UInt32);
  const auto gapBits = static_cast<int>(cursor.number(DType::UInt8));
  if (gapBits > 8 || product(shape) > INT32_MAX) invalid("its sparse weights are damaged");
  const SourcePtr gaps = cursor.takePacked(count, gapBits);
  const auto [palette, bits] = cursor.palette();
  const SourcePtr indices = cursor.takePacked(count, bits);
  const auto all = [=](int64_t /*begin*/, int64_t /*end*/) {
    Tensor result = Tensor::zeros(DType::Int8, shape);
    const std::span<int8_t> steps = result.as<int8_t>();
    const std::vector<double> pairs = scaling.hasOffsets() ? scaling.numbers.reals() : std::vector<double>();
    for (size_t group = 0; group < pairs.size() / 2; ++group) {
      const double scale = pairs[(2 * group) + 1];
      const double aboveLowest = scale > 1e-6 ? std::round(-pairs[2 * group] / scale) : 0;
      const double zero = std::fmin(std::fmax(aboveLowest - (1 << (bits - 1)), INT8_MIN), INT8_MAX);
      std::ranges::fill(steps.subspan(group * shape[1], shape[1]), static_cast<int8_t>(zero));
    }
    const std::vector<uint8_t> distances = unpacked(*gaps, gapBits, 0, count);
    const std::vector<uint8_t> chosen = unpacked(*indices, bits, 0, count);
    size_t position = 0;
    for (size_t i = 0; i < chosen.size(); ++i) {
      position += distances[i];
      if (position >= steps.size()) invalid("a sparse weight lies outside its kernel");
      steps[position] = palette[chosen[i]];
    }
    return result;
  };
  return {Constant::computed(DType::Int8, shape, all, /*inSlabs=*/false)};
}

Steps stepsOf(const fb::CompressedWeights& table, const SourcePtr& bytes, const Scaling& scaling) {
  switch (table.encoding()) {
    case fb::Encoding::Indexed: return indexedSteps(Cursor(bytes), table, scaling);
    case fb::Encoding::Sparse: return sparseSteps(Cursor(bytes), table, scaling);
    case fb::Encoding::Int8:
      return {Constant(DType::Int8, runsOf(static_cast<int64_t>(bytes->size()), scaling), bytes)};
    default: unsupported("we do not know the encoding number ", static_cast<int>(table.encoding()), " of its weights");
  }
}

Constant asFloats(const Constant& steps, const Scaling& scaling) {
  return Constant::computed(DType::Float32, steps.shape(), [=](int64_t begin, int64_t end) {
    Tensor reals = steps.rows(begin, end).load().converted(DType::Float32);
    const std::vector<double> numbers = scaling.numbers.rows(begin, end).reals();
    const int64_t run = steps.shape()[1];
    for (int64_t group = 0; group < end - begin; ++group) {
      const double scale = scaling.hasOffsets() ? numbers[(2 * group) + 1] : numbers[group];
      const double offset =
          scaling.hasOffsets() ? numbers[2 * group] - (static_cast<double>(scaling.lowest) * scale) : 0;
      for (float& real : reals.as<float>().subspan(group * run, run))
        real = static_cast<float>(((real * scale) + offset) * scaling.factor);
    }
    return reals;
  });
}

// Nothing if one is negative or not finite. A row of zeros may have a scale of zero.
std::optional<Constant> withRowScales(const Constant& steps, const Scaling& scaling) {
  constexpr double smallest = 1e-30;
  std::vector<double> scales = scaling.numbers.reals();
  for (double& scale : scales) {
    scale *= scaling.factor;
    if (scale < 0 || !std::isfinite(scale)) return std::nullopt;
    scale = std::max(scale, smallest);
  }
  return steps.relabelled({DType::Int8, {std::move(scales)}});
}

}  // namespace

Constant vectorOf(DType dtype, const SourcePtr& bytes) {
  return {dtype, {static_cast<int64_t>(bytes->size()) / byteSize(dtype)}, bytes};
}

Expanded expand(const fb::CompressedWeights& table, const SourcePtr& bytes, const SourcePtr& scales,
                const ShapeForCount& shapeFor) {
  if (table.sparse_positions()) unsupported("we do not read float weights that are stored as a sparse list");
  if (table.encoding() == fb::Encoding::Float16) {
    const Constant halves = vectorOf(DType::Float16, bytes);
    return {halves.reshaped(shapeFor(halves.count()))};
  }
  const Scaling scaling = scalingOf(table, scales);
  const Steps steps = stepsOf(table, bytes, scaling);
  const Ints shape = shapeFor(steps.values.count());
  const std::string storedType = text("int", steps.bits);
  const int64_t rows = shape[0];
  if (!scaling.hasOffsets() && scaling.groups() == rows && steps.bits == 8)
    if (const std::optional<Constant> quantized = withRowScales(steps.values.reshaped(shape), scaling))
      return {*quantized};
  if (scaling.hasOffsets() || scaling.factor != 1 || scaling.groups() % rows != 0)
    return {asFloats(steps.values, scaling).reshaped(shape), storedType};
  const BlockWeights blocks{.steps = steps.values.reshaped({rows, steps.values.count() / rows}),
                            .scales = scaling.numbers.reshaped({rows, scaling.groups() / rows}),
                            .bits = steps.bits,
                            .roundsInputs = false};
  return {Constant(blocks).reshaped(shape), storedType};
}

}  // namespace ferry::mnn
