// How values travel through an ncnn file: as Mats of float32, with four axes at most.
//
// A term's type is that of its Mat, which has the elements of its value in the same order but perhaps in another shape.
// So Reshape and most casts cost nothing, and each spelling asks for its operands in the shape that its layer takes.
// Integers, conditions and the codes of quantized values are held as floats: see whole_numbers.h.
#pragma once

#include <optional>

#include "formats/kit/speller.h"
#include "formats/ncnn/layers.h"

namespace ferry::ncnn {

using namespace kit;

struct Mat {
  // Without the batch.
  Shape item() const { return part(shape, hasBatch ? 1 : 0, std::ssize(shape)); }
  Mat withItem(const Shape& item) const { return {hasBatch ? joined({shape[0]}, item) : item, hasBatch}; }
  bool operator==(const Mat&) const = default;

  Shape shape;
  // The first size is the Mat's `n`, over which the runtime loops. Only recent releases have it.
  bool hasBatch = false;
};

Mat matOf(const Term* term);
void setMat(Term* term, const Mat& mat, DType dtype = DType::Float32);
// For a layer that takes one item at a time. A batch of one needs no `n`.
Mat batchOf(const Dim& count, const Shape& item);
// Any Mat for the shape. An image gets the one that its layers give it.
Mat plainMat(const Shape& shape);

// The number of elements that the axes before one span, and that those after it span.
struct Flanks {
  Dim outer;
  Dim inner;
};
Flanks flanksOf(const Shape& shape, int64_t axis);

// The axes of a node's operands and results that their Mats have. Those before them have size 1.
class Axes {
 public:
  // Keeps the Mat that `x` has if that is one for `shape`, and never drops an acting axis. Nothing if there are too
  // many.
  static std::optional<Axes> of(const Term* x, const Shape& shape, const Ints& acting = {});

  Mat mat(const Shape& shape) const;
  int64_t axis(int64_t axis) const { return axis - first_; }
  template <class List>
  List kept(const List& forEachAxis) const {
    return {forEachAxis.begin() + first_, forEachAxis.end()};
  }

 private:
  Axes(int64_t rank, int64_t first, bool hasBatch) : rank_(rank), first_(first), hasBatch_(hasBatch) {}

  int64_t rank_;
  int64_t first_;
  bool hasBatch_;
};

// In whatever Mat it has. Compact weights are expanded.
Term* operand(Speller& out, const Value* value);
Term* operand(Speller& out, const Value* value, const Mat& mat);
Term* reshaped(Speller& out, Term* x, const Mat& mat);
Attributes reshapeAttributes(const Mat& from, const Mat& to);
bool touchesBatch(const Call* call);
bool isBatchReshape(const Call& call);
// Of the Mat's own axes.
Term* permute(Speller& out, Term* x, const Ints& permutation);

Term* layer(Speller& out, const Mat& result, std::string_view type, Terms inputs, Attributes attributes = {});
// For a layer that keeps the Mat's shape.
Term* layer(Speller& out, std::string_view type, Term* x, Attributes attributes = {});
std::vector<Term*> layer(Speller& out, const std::vector<Mat>& results, std::string_view type, Terms inputs,
                         Attributes attributes);

// An operand that stands for a parameter which lists dynamic sizes. It becomes an expression: see expressions.h.
Term* sizeList(Speller& out, std::string_view parameter, const Shape& sizes);

// The constants among a call's operands become MemoryData layers, except for these, which the layer loads itself.
enum class Storage : uint8_t { Blob, Tagged, Bare };
Storage storageOf(const Term& term);
// Float32, float16, plain int8, or bytes with one scale, which are stored with a table of their values.
Term* taggedArray(Speller& out, Constant weights);
Term* bareArray(Speller& out, const Constant& numbers);
Constant floats(const std::vector<double>& numbers);

}  // namespace ferry::ncnn
