#include "formats/tensorflow/messages.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/plan.h"
#include "formats/encodings/text_proto/reader.h"
#include "schema/tensorflow_fields.h"

namespace ferry::tensorflow {
namespace {

using protobuf::Route;

// The file's own message is 0, so each kind of file starts with routes of its own.
enum : uint8_t { root, metaGraph, graphDef, library, function, node, attribute, value, tensor };

constexpr auto routesFrom(Route first, Route second) {
  return std::array{first,
                    second,
                    Route{metaGraph, 2, graphDef},
                    Route{graphDef, 1, node},
                    Route{graphDef, 2, library},
                    Route{library, 1, function},
                    Route{function, 3, node},
                    Route{node, 5, attribute},
                    Route{attribute, 2, value},
                    Route{value, 8, tensor},
                    Route{tensor, 4, Route::bytes},
                    Route{tensor, 5, Route::fixed32},
                    Route{tensor, 6, Route::fixed64},
                    Route{tensor, 9, Route::fixed32},
                    Route{tensor, 12, Route::fixed64}};
}

// In the order of Messages::Kind.
constexpr std::array routes{routesFrom({root, 1, node}, {root, 2, library}),
                            routesFrom({root, 2, metaGraph}, {root, 2, metaGraph}),
                            routesFrom({root, 2, graphDef}, {root, 2, graphDef})};

constexpr std::array<std::pair<tf::DataType, DType>, 18> realTypes{{
    {tf::DT_FLOAT, DType::Float32},
    {tf::DT_DOUBLE, DType::Float64},
    {tf::DT_HALF, DType::Float16},
    {tf::DT_BFLOAT16, DType::BFloat16},
    {tf::DT_INT8, DType::Int8},
    {tf::DT_INT16, DType::Int16},
    {tf::DT_INT32, DType::Int32},
    {tf::DT_INT64, DType::Int64},
    {tf::DT_UINT8, DType::UInt8},
    {tf::DT_UINT16, DType::UInt16},
    {tf::DT_UINT32, DType::UInt32},
    {tf::DT_UINT64, DType::UInt64},
    {tf::DT_BOOL, DType::Bool},
    {tf::DT_QINT8, DType::Int8},
    {tf::DT_QUINT8, DType::UInt8},
    {tf::DT_QINT16, DType::Int16},
    {tf::DT_QUINT16, DType::UInt16},
    {tf::DT_QINT32, DType::Int32},
}};

// The type of each stored number, and their shape.
std::pair<DType, Ints> storageOf(tf::DataType type, Ints shape) {
  if (std::ranges::any_of(shape, [](int64_t size) { return size < 0; })) invalid("a constant has the shape ", shape);
  if (isComplex(type)) {
    shape.push_back(2);
    return {type == tf::DT_COMPLEX64 ? DType::Float32 : DType::Float64, shape};
  }
  if (dtypeOf(type) == DType::Other) unsupported("it holds strings or other values that are not numbers");
  return {dtypeOf(type), shape};
}

Constant flat(DType dtype, SourcePtr bytes) {
  const auto count = static_cast<int64_t>(bytes->size()) / byteSize(dtype);
  return {dtype, {count}, std::move(bytes)};
}

template <class List>
Constant integers(DType dtype, const List& list) {
  return Tensor::ofInts(dtype, {list.size()}, Ints(list.begin(), list.end()));
}

}  // namespace

Messages::Messages(const SourcePtr& file, Kind kind, bool isText) : payloads_(routes.at(static_cast<size_t>(kind))) {
  if (kind == Kind::Web) {
    WireMessage wire = wireFromJson(*file, tensorflow_fields::WebModel);
    payloads_.parse(wire.bytes, web);
    unknownWebFields = std::move(wire.unknownFields);
  } else if (kind == Kind::Saved) {
    payloads_.parse(isText ? wireFromText(*file, tensorflow_fields::SavedModel).bytes : file, saved);
  } else {
    payloads_.parse(isText ? wireFromText(*file, tensorflow_fields::GraphDef).bytes : file, graph);
  }
}

Constant Messages::listedValuesOf(const tf::TensorProto& tensor, DType dtype) const {
  const bool hasParts = isComplex(tensor.dtype());
  switch (dtype) {
    case DType::Float32: return flat(dtype, payloads_.get(hasParts ? tensor.scomplex_val() : tensor.float_val()));
    case DType::Float64: return flat(dtype, payloads_.get(hasParts ? tensor.dcomplex_val() : tensor.double_val()));
    case DType::Float16:
    case DType::BFloat16: return integers(DType::UInt16, tensor.half_val()).relabelled(dtype);
    case DType::Int64: return integers(dtype, tensor.int64_val());
    case DType::UInt32: return integers(dtype, tensor.uint32_val());
    case DType::UInt64: return integers(dtype, tensor.uint64_val());
    case DType::Bool: return integers(dtype, tensor.bool_val());
    default: return integers(dtype, tensor.int_val());
  }
}

Constant Messages::constantOf(const tf::TensorProto& tensor) const {
  const auto [dtype, shape] = storageOf(tensor.dtype(), sizesOf(tensor.tensor_shape()));
  if (SourcePtr content = payloads_.get(tensor.tensor_content()); content->size() > 0)
    return {dtype, shape, std::move(content)};

  const Constant listed = listedValuesOf(tensor, dtype);
  const int64_t missing = product(shape) - listed.count();
  const int64_t parts = isComplex(tensor.dtype()) ? 2 : 1;
  if (missing < 0 || missing % parts != 0) invalid(listed.count(), " values do not fit the shape ", shape);
  if (missing == 0) return listed.reshaped(shape);
  if (listed.count() == 0) return Constant::splat(Tensor::zeros(dtype, {}), shape);
  if (listed.count() == 1) return Constant::splat(listed.load(), shape);
  const auto whole = std::make_shared<Plan>();
  whole->append(listed.bytes());
  whole->append(listed.viewed({missing / parts, parts}, {{0, 1}, listed.count() - parts}).bytes());
  return {dtype, shape, whole};
}

DType dtypeOf(tf::DataType type) {
  constexpr int reference = 100;
  for (const auto& [known, dtype] : realTypes)
    if (known == type % reference) return dtype;
  return DType::Other;
}

tf::DataType dataTypeOf(DType dtype) {
  for (const auto& [type, known] : realTypes)
    if (known == dtype) return type;
  return tf::DT_INVALID;
}

bool isComplex(tf::DataType type) { return type == tf::DT_COMPLEX64 || type == tf::DT_COMPLEX128; }

Ints sizesOf(const tf::TensorShapeProto& shape) {
  Ints sizes;
  for (const auto& dim : shape.dim()) sizes.push_back(dim.size());
  return sizes;
}

Type typeOf(tf::DataType type, const tf::TensorShapeProto& shape) {
  if (shape.unknown_rank()) return Type::unranked(dtypeOf(type));
  Shape dims;
  for (const int64_t size : sizesOf(shape)) dims.push_back(size < 0 ? Dim::symbol() : size);
  return {dtypeOf(type), dims};
}

Constant packedConstant(tf::DataType type, Ints shape, SourcePtr bytes) {
  auto [dtype, stored] = storageOf(type, std::move(shape));
  return {dtype, std::move(stored), std::move(bytes)};
}

}  // namespace ferry::tensorflow
