// Immutable weights that stay out of memory: a range of the source file, a strided view of one, or a recipe that runs
// in slabs while the output streams.
#pragma once

#include "ir/tensor.h"

namespace ferry {

struct BlockWeights;

class Constant {
 public:
  // Densely packed little-endian elements. A size that does not match the shape is an error.
  Constant(Element element, Ints shape, SourcePtr bytes);
  Constant(const Tensor& tensor);
  // `one` holds a single element.
  static Constant splat(const Tensor& one, const Ints& shape);

  // Gives indices [begin, end) of axis 0.
  using Rows = std::function<Tensor(int64_t begin, int64_t end)>;
  // `rows` is asked for a few at a time, or for all at once unless `inSlabs`. `cost` counts the recipes behind it.
  static Constant computed(Element element, Ints shape, Rows rows, bool inSlabs = true, int cost = 1);
  // The float32 matrix that the blocks stand for.
  explicit Constant(BlockWeights blocks);

  const Element& element() const { return element_; }
  DType dtype() const { return element_.dtype; }
  const Ints& shape() const { return shape_; }
  int64_t count() const { return product(shape_); }
  int64_t byteCount() const { return product({count(), byteSize(dtype())}); }
  Type type() const { return {element_, shapeOf(shape_)}; }
  int cost() const { return cost_; }
  bool isSplat() const;
  // The blocks that it was made of, as long as it shows whole rows of them in their order; otherwise null.
  std::shared_ptr<const BlockWeights> blocks() const;

  // For writers: the dense elements, still unread.
  SourcePtr bytes() const;
  // Equal for constants that show the same bytes of the same source. For look-ups only: its order is not reproducible.
  std::pair<const Source*, Ints> identity() const;
  // These read every element, so a large constant needs a reason.
  Tensor load() const;
  Ints ints() const { return load().ints(); }
  std::vector<double> reals() const { return load().reals(); }
  // The one real number that a splat or a small constant holds throughout, if it does.
  std::optional<double> uniformValue() const;

  // The rest read nothing. Views of views merge, so that permutations which cancel leave a plain copy.
  // Per-axis scales follow their axis; a view that would scatter them over several axes is refused.
  bool canView(const Ints& shape, const View& view) const;
  Constant viewed(const Ints& shape, const View& view) const;
  Constant transposed(const Ints& permutation) const;
  Constant reshaped(const Ints& shape) const;
  Constant rows(int64_t begin, int64_t end) const;
  Constant converted(const Element& to) const;  // as Tensor::converted
  Constant relabelled(Element to) const;        // the same bytes; the element size stays

 private:
  bool isDense() const;

  Element element_;
  Ints shape_;
  SourcePtr storage_;
  View view_;  // into storage_
  int cost_ = 0;
  std::shared_ptr<const BlockWeights> blocks_;  // that storage_ widens
};

}  // namespace ferry
