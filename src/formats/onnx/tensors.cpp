#include "formats/onnx/tensors.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "formats/encodings/packing.h"
#include "formats/onnx/file.h"

namespace ferry::onnx {
namespace {

// In the order of DType.
constexpr std::array<int32_t, 13> codes{1, 10, 16, 11, 3, 5, 6, 7, 2, 4, 12, 13, 9};

bool isFourBit(const TensorProto& tensor) { return tensor.data_type() == uint4Code || tensor.data_type() == int4Code; }

template <class Message>
Ints shapeIn(const Message& tensor) {
  const Ints shape(tensor.dims().begin(), tensor.dims().end());
  if (std::ranges::any_of(shape, [](int64_t size) { return size < 0; })) invalid("a tensor has the shape ", shape);
  return shape;
}

// The low bytes of each number.
template <class Numbers>
SourcePtr narrowed(const Numbers& numbers, int64_t width) {
  Bytes bytes;
  for (const auto& number : numbers) {
    const auto whole = std::as_bytes(std::span(&number, 1));
    bytes.insert(bytes.end(), whole.begin(), whole.begin() + std::min(width, int64_t{sizeof number}));
  }
  return memorySource(std::move(bytes));
}

SourcePtr bytesOf(const File& file, const TensorProto& tensor) {
  if (tensor.has_raw_data()) return file.payloads.get(tensor.raw_data());
  const int64_t width = isFourBit(tensor) ? 1 : byteSize(dtypeOf(tensor.data_type()));
  if (!tensor.int64_data().empty()) return narrowed(tensor.int64_data(), width);
  if (!tensor.uint64_data().empty()) return narrowed(tensor.uint64_data(), width);
  return narrowed(tensor.int32_data(), width);
}

}  // namespace

DType dtypeOf(int64_t code) { return static_cast<DType>(std::ranges::find(codes, code) - codes.begin()); }

int32_t codeOf(DType dtype) { return dtype == DType::Other ? 0 : codes.at(static_cast<size_t>(dtype)); }

std::string nameOfOtherType(int64_t code) {
  switch (code) {
    case 8: return "string";
    case 14: return "complex64";
    case 15: return "complex128";
    case 17: return "float8_e4m3fn";
    case 18: return "float8_e4m3fnuz";
    case 19: return "float8_e5m2";
    case 20: return "float8_e5m2fnuz";
    case uint4Code: return "uint4";
    case int4Code: return "int4";
    default: return "";
  }
}

bool isReadable(const TensorProto& tensor) { return dtypeOf(tensor.data_type()) != DType::Other || isFourBit(tensor); }

uint64_t storedSize(const TensorProto& tensor) {
  if (!isReadable(tensor)) return 0;
  const int64_t count = product(shapeIn(tensor));
  return isFourBit(tensor) ? count - (count / 2) : product({count, byteSize(dtypeOf(tensor.data_type()))});
}

Constant constantOf(const File& file, const TensorProto& tensor) {
  if (!isReadable(tensor)) unsupported("we cannot compute with ONNX's element type number ", tensor.data_type());
  const Ints shape = shapeIn(tensor);
  SourcePtr bytes = bytesOf(file, tensor);
  if (bytes->size() != storedSize(tensor))
    invalid("the tensor ", tensor.name(), " of shape ", shape, " has ", bytes->size(), " bytes instead of ",
            storedSize(tensor));
  if (!isFourBit(tensor)) return {dtypeOf(tensor.data_type()), shape, std::move(bytes)};
  const DType dtype = tensor.data_type() == int4Code ? DType::Int8 : DType::UInt8;
  return unpacked(std::move(bytes), 4, dtype, shape).relabelled({dtype, {.scales = {1}, .bits = 4}});
}

Constant constantOf(const File& file, const SparseTensorProto& tensor) {
  const Ints shape = shapeIn(tensor);
  const Tensor values = constantOf(file, tensor.values()).load();
  const Constant indices = constantOf(file, tensor.indices());
  // An index is a position in the flattened tensor, or has an entry for each axis.
  const Ints bounds = indices.shape().size() == 2 ? shape : Ints{product(shape)};
  if (indices.count() != values.count() * std::ssize(bounds))
    invalid("a sparse tensor has ", values.count(), " values and indices of shape ", indices.shape());

  const Tensor dense = Tensor::zeros(values.element(), shape);
  const Ints entries = indices.ints();
  const int64_t width = byteSize(values.dtype());
  auto entry = entries.begin();
  for (int64_t i = 0; i < values.count(); ++i) {
    int64_t position = 0;
    for (const int64_t bound : bounds) {
      if (*entry < 0 || *entry >= bound) invalid("a sparse tensor of shape ", shape, " has the index ", *entry);
      position = (position * bound) + *entry++;
    }
    std::copy_n(values.bytes().data() + (i * width), width, dense.bytes().data() + (position * width));
  }
  return dense;
}

}  // namespace ferry::onnx
