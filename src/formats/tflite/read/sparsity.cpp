#include "formats/tflite/read/sparsity.h"

#include <algorithm>

#include "formats/encodings/flatbuffer/flatbuffer_file.h"
#include "ir/constant.h"

namespace ferry::tflite {
namespace {

using schema::SparseIndexVector;

constexpr int64_t mostDenseElements = int64_t{1} << 28;

struct Level {
  int64_t size;
  int64_t stride;  // in the dense tensor
  bool isSparse;
  Ints segments;  // for each node of the level above, where its children start among the indices
  Ints indices;
};

Ints indicesOf(SparseIndexVector type, const void* table) {
  if (table && type == SparseIndexVector::Int32Vector)
    return intsOf(static_cast<const schema::Int32Vector*>(table)->values());
  if (table && type == SparseIndexVector::Uint16Vector)
    return intsOf(static_cast<const schema::Uint16Vector*>(table)->values());
  if (table && type == SparseIndexVector::Uint8Vector)
    return intsOf(static_cast<const schema::Uint8Vector*>(table)->values());
  return {};
}

[[noreturn]] void rejectEncoding() { invalid("a sparse tensor's indices do not fit its shape and values"); }

std::vector<Level> levelsOf(const schema::SparsityParameters& encoding, const Ints& shape) {
  const Ints order = intsOf(encoding.traversal_order());
  const Ints blockedAxes = intsOf(encoding.block_map());
  const size_t rank = shape.size();
  if (!isPermutation(order) || order.size() != rank + blockedAxes.size() || blockedAxes.size() > rank ||
      itemsOf(encoding.dim_metadata()).size() != order.size())
    rejectEncoding();
  // The axes of the tensor of blocks, then those within a block.
  Ints sizes = shape;
  Ints strides = denseStrides(shape);
  const Ints levelOf = inverse(order);
  for (size_t block = 0; block < blockedAxes.size(); ++block) {
    const int64_t axis = resolveAxis(blockedAxes[block], std::ssize(shape));
    const int64_t size = encoding.dim_metadata()->Get(levelOf[rank + block])->dense_size();
    if (size < 1 || sizes[axis] % size != 0) rejectEncoding();
    sizes.push_back(size);
    strides.push_back(strides[axis]);
    sizes[axis] /= size;
    strides[axis] *= size;
  }
  std::vector<Level> levels;
  for (const schema::DimensionMetadata* level : *encoding.dim_metadata()) {
    const int64_t axis = order[levels.size()];
    levels.push_back({sizes[axis], strides[axis], level->format() != schema::DimensionType::DENSE,
                      indicesOf(level->array_segments_type(), level->array_segments()),
                      indicesOf(level->array_indices_type(), level->array_indices())});
  }
  return levels;
}

// Afterwards the walk needs no checks.
void check(const std::vector<Level>& levels, int64_t valueCount) {
  int64_t nodes = 1;
  for (const Level& level : levels) {
    const auto isOutside = [&](int64_t index) { return index < 0 || index >= level.size; };
    if (level.isSparse &&
        (std::ssize(level.segments) != nodes + 1 || !std::ranges::is_sorted(level.segments) || level.segments[0] != 0 ||
         level.segments.back() != std::ssize(level.indices) || std::ranges::any_of(level.indices, isOutside)))
      rejectEncoding();
    nodes = level.isSparse ? std::ssize(level.indices) : product({nodes, level.size});
  }
  if (nodes != valueCount) rejectEncoding();
}

void scatter(std::span<const Level> levels, int64_t node, int64_t position, const Tensor& values, const Tensor& dense) {
  if (levels.empty()) {
    const int64_t size = byteSize(dense.dtype());
    std::copy_n(&values.bytes()[node * size], size, &dense.bytes()[position * size]);
    return;
  }
  const Level& level = levels[0];
  const int64_t first = level.isSparse ? level.segments[node] : node * level.size;
  const int64_t end = level.isSparse ? level.segments[node + 1] : first + level.size;
  for (int64_t child = first; child < end; ++child)
    scatter(levels.subspan(1), child,
            position + ((level.isSparse ? level.indices[child] : child - first) * level.stride), values, dense);
}

}  // namespace

SourcePtr densified(const schema::SparsityParameters& encoding, DType dtype, const Ints& shape, SourcePtr values) {
  if (shape.empty() || std::ranges::min(shape) < 1) rejectEncoding();
  if (product(shape) > mostDenseElements) fail(ErrorCode::TooLarge, "a sparse tensor has the shape ", shape);
  const auto count = static_cast<int64_t>(values->size()) / byteSize(dtype);
  std::vector<Level> levels = levelsOf(encoding, shape);
  check(levels, count);
  const auto whole = [levels = std::move(levels), stored = Constant(dtype, {count}, std::move(values)), shape](
                         int64_t, int64_t) {
    const Tensor dense = Tensor::zeros(stored.dtype(), shape);
    scatter(levels, 0, 0, stored.load(), dense);
    return dense;
  };
  return Constant::computed(dtype, shape, whole, false).bytes();
}

}  // namespace ferry::tflite
