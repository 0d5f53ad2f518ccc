#include "ir/tensor.h"

#include <algorithm>

#include "base/error.h"

namespace ferry {
namespace {

template <class Wide>
Tensor filled(DType wide, Element element, Ints shape, const std::vector<Wide>& values) {
  const Tensor tensor(wide, shape);
  if (values.size() == 1)
    std::ranges::fill(tensor.as<Wide>(), values[0]);
  else if (std::ssize(values) == tensor.count())
    std::ranges::copy(values, tensor.as<Wide>().begin());
  else
    invalid("a tensor of shape ", shape, " has ", values.size(), " values");
  const DType dtype = element.dtype;
  return tensor.converted(dtype).relabelled(std::move(element), std::move(shape));
}

template <class Wide>
std::vector<Wide> widened(const Tensor& tensor, DType wide) {
  const Tensor copy = tensor.relabelled(tensor.dtype(), tensor.shape()).converted(wide);
  return {copy.as<Wide>().begin(), copy.as<Wide>().end()};
}

}  // namespace

Tensor::Tensor(Element element, Ints shape)
    : element_(std::move(element)), shape_(std::move(shape)), count_(product(shape_)) {
  if (std::ranges::any_of(shape_, [](int64_t size) { return size < 0; }))
    invalid("the shape ", shape_, " has a negative size");
  data_.reset(new std::byte[memorySize(product({count_, byteSize(dtype())}))]);
}

Tensor Tensor::zeros(Element element, Ints shape) {
  Tensor tensor(std::move(element), std::move(shape));
  std::ranges::fill(tensor.bytes(), std::byte{0});
  return tensor;
}

Tensor Tensor::ofInts(Element element, Ints shape, const Ints& values) {
  return filled(DType::Int64, std::move(element), std::move(shape), values);
}

Tensor Tensor::ofReals(Element element, Ints shape, const std::vector<double>& values) {
  return filled(DType::Float64, std::move(element), std::move(shape), values);
}

Ints Tensor::ints() const { return widened<int64_t>(*this, DType::Int64); }
std::vector<double> Tensor::reals() const { return widened<double>(*this, DType::Float64); }

Tensor Tensor::relabelled(Element element, Ints shape) const {
  Tensor tensor = *this;
  tensor.element_ = std::move(element);
  tensor.count_ = product(shape);
  tensor.shape_ = std::move(shape);
  if (tensor.count_ * byteSize(tensor.dtype()) != std::ssize(bytes()))
    invalid(type(), " cannot be read as ", tensor.type());
  return tensor;
}

Tensor viewed(const Tensor& source, const Ints& shape, const View& view) {
  const View dense{denseStrides(shape)};
  if (view.offset == 0 && view.strides == dense.strides && product(shape) == source.count())
    return source.reshaped(shape);
  Tensor result(source.element(), shape);
  copyElements(shape, byteSize(source.dtype()), source.bytes().data(), view, result.bytes().data(), dense);
  return result;
}

View broadcastView(const Ints& from, const Ints& to) {
  View view{denseStrides(from)};
  for (size_t axis = 0; axis < from.size(); ++axis)
    if (from[axis] == 1) view.strides[axis] = 0;
  view.strides.insert(view.strides.begin(), to.size() - from.size(), 0);
  return view;
}

}  // namespace ferry
