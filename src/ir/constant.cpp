#include "ir/constant.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "ir/block_weights.h"
#include "ir/slabs.h"
#include "ir/view.h"

namespace ferry {
namespace {

constexpr int64_t smallCount = 4096;

class TensorSource final : public Source {
 public:
  explicit TensorSource(Tensor tensor) : tensor_(std::move(tensor)) {}
  uint64_t size() const override { return tensor_.bytes().size(); }
  void read(uint64_t offset, std::span<std::byte> out) const override {
    std::copy_n(tensor_.bytes().data() + offset, out.size(), out.data());
  }

 private:
  Tensor tensor_;
};

// The conversions that are still in use. Asking for one again gives the same source, so that a file holds it once.
class Conversions {
 public:
  std::weak_ptr<const Source>& entryFor(const Constant& from, const Element& to) {
    if (entries_.size() > 2 * sizeWhenSwept_) {
      std::erase_if(entries_, [](const auto& each) { return each.second.result.expired(); });
      sizeWhenSwept_ = entries_.size();
    }
    const auto identity = from.identity();
    for (auto [each, end] = entries_.equal_range(identity); each != end; ++each)
      if (each->second.from == from.element() && each->second.to == to) return each->second.result;
    return entries_.emplace(identity, Entry{from.element(), to})->second.result;
  }

 private:
  struct Entry {
    Element from;
    Element to;
    std::weak_ptr<const Source> result;  // it keeps its operand, and so that address, alive
  };

  std::multimap<std::pair<const Source*, Ints>, Entry> entries_;
  size_t sizeWhenSwept_ = 0;
};

}  // namespace

Constant::Constant(Element element, Ints shape, SourcePtr bytes)
    : element_(std::move(element)), shape_(std::move(shape)), storage_(std::move(bytes)), view_{denseStrides(shape_)} {
  const Type checked = type();
  if (storage_->size() != static_cast<uint64_t>(byteCount()))
    invalid("a constant of type ", checked, " holds ", storage_->size(), " bytes instead of ", byteCount());
}

Constant::Constant(const Tensor& tensor)
    : Constant(tensor.element(), tensor.shape(), std::make_shared<TensorSource>(tensor)) {}

Constant Constant::splat(const Tensor& one, const Ints& shape) {
  return Constant(one.reshaped({})).viewed(shape, {Ints(shape.size(), 0)});
}

Constant Constant::computed(Element element, Ints shape, Rows rows, bool inSlabs, int cost) {
  const int64_t bytes = product({product(shape), byteSize(element.dtype)});
  SourcePtr source =
      slabSource(bytes, shape.empty() ? 1 : shape[0], inSlabs ? cacheFriendlyBytes : bytes, std::move(rows));
  Constant constant(std::move(element), std::move(shape), std::move(source));
  constant.cost_ = cost;
  return constant;
}

Constant::Constant(BlockWeights blocks) : Constant(widened(blocks)) {
  blocks_ = std::make_shared<BlockWeights>(std::move(blocks));
}

std::shared_ptr<const BlockWeights> Constant::blocks() const {
  if (!blocks_ || shape_.size() != 2 || count() == 0 || !isDense()) return nullptr;
  const int64_t columns = blocks_->steps.shape()[1];
  if (shape_[1] != columns || view_.offset % columns != 0) return nullptr;
  if (shape_ == blocks_->steps.shape()) return blocks_;
  return std::make_shared<BlockWeights>(blocks_->rows(view_.offset / columns, (view_.offset / columns) + shape_[0]));
}

bool Constant::isDense() const {
  const Ints dense = denseStrides(shape_);
  for (size_t axis = 0; axis < shape_.size(); ++axis)
    if (shape_[axis] > 1 && view_.strides[axis] != dense[axis]) return false;
  return true;
}

bool Constant::isSplat() const {
  const Extent extent = extentOf(shape_, view_);
  return count() > 0 && extent.first == extent.last;
}

SourcePtr Constant::bytes() const {
  if (count() == 0) return memorySource(Bytes());
  if (isDense()) return rangeOf(storage_, view_.offset * byteSize(dtype()), byteCount());
  return viewSource(storage_, dtype(), shape_, view_);
}

std::pair<const Source*, Ints> Constant::identity() const {
  Ints layout{byteSize(dtype()), view_.offset};
  layout.insert(layout.end(), shape_.begin(), shape_.end());
  layout.insert(layout.end(), view_.strides.begin(), view_.strides.end());
  return {storage_.get(), layout};
}

Tensor Constant::load() const {
  Tensor tensor(element_, shape_);
  bytes()->read(0, tensor.bytes());
  return tensor;
}

std::optional<double> Constant::uniformValue() const {
  const bool hasOneScale = !element_.isPerAxis();
  const bool isOne = isSplat() && hasOneScale;
  if (dtype() == DType::Other || count() == 0 || (count() > smallCount && !isOne)) return std::nullopt;
  const std::vector<double> values = (isOne ? viewed({}, {}) : *this).load().converted(DType::Float64).reals();
  if (std::ranges::count(values, values[0]) != std::ssize(values)) return std::nullopt;
  return values[0];
}

bool Constant::canView(const Ints& shape, const View& view) const {
  return elementThrough(element_, shape_, shape, view).has_value();
}

Constant Constant::viewed(const Ints& shape, const View& view) const {
  const std::optional<Element> element = elementThrough(element_, shape_, shape, view);
  if (!element) unsupported("it rearranges the axis along which a constant is quantized");
  Constant result = *this;
  result.element_ = *element;
  result.shape_ = shape;
  if (isSplat()) {
    result.view_.strides.assign(shape.size(), 0);
  } else if (isDense()) {
    result.view_ = {view.strides, view_.offset + view.offset};
  } else if (std::optional<View> merged = mergeViews(shape_, view_, shape, view)) {
    result.view_ = std::move(*merged);
  } else {
    result.storage_ = bytes();
    result.blocks_ = nullptr;
    result.view_ = view;
    ++result.cost_;
  }
  return result;
}

Constant Constant::transposed(const Ints& permutation) const {
  return viewed(permuted(shape_, permutation), {permuted(denseStrides(shape_), permutation)});
}

Constant Constant::reshaped(const Ints& shape) const {
  if (product(shape) != count()) invalid("a constant of shape ", shape_, " cannot take the shape ", shape);
  return viewed(shape, {denseStrides(shape)});
}

Constant Constant::rows(int64_t begin, int64_t end) const {
  if (shape_.empty()) return *this;
  const Ints strides = denseStrides(shape_);
  Ints shape = shape_;
  shape[0] = end - begin;
  return viewed(shape, {strides, begin * strides[0]});
}

Constant Constant::converted(const Element& to) const {
  if (to == element_) return *this;
  // A transposed constant keeps its own, larger slab between calls, unless only its first rows are looked at.
  const auto slab = [whole = *this, dense = Constant(element_, shape_, bytes()), to](int64_t begin, int64_t end) {
    const Tensor part = (begin == 0 ? whole : dense).rows(begin, end).load();
    const Ints strides = denseStrides(whole.shape_);
    return part.converted(
        *elementThrough(to, whole.shape_, part.shape(), {strides, strides.empty() ? 0 : begin * strides[0]}));
  };
  Constant result = computed(to, shape_, slab, true, cost_ + 1);
  static Conversions conversions;
  std::weak_ptr<const Source>& earlier = conversions.entryFor(*this, to);
  if (earlier.expired()) earlier = result.storage_;
  result.storage_ = earlier.lock();
  return result;
}

Constant Constant::relabelled(Element to) const {
  if (byteSize(to.dtype) != byteSize(dtype())) invalid(dtype(), " cannot be read as ", to.dtype);
  Constant result = *this;
  result.element_ = type().withElement(std::move(to)).element;
  if (result.element_ != element_) result.blocks_ = nullptr;
  return result;
}

}  // namespace ferry
