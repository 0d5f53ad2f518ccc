// The ops that the reader knows, as rows of one table.
#pragma once

#include "formats/tensorflow/program.h"
#include "ops/formulas/expr.h"

namespace ferry::tensorflow {

// One node while it is translated.
struct Call {
  Expr operator[](size_t index) const;
  size_t count() const { return inputs.size(); }
  // All but `skipFirst` at the front and `skipLast` at the end.
  Values operands(size_t skipFirst, size_t skipLast) const;

  // An input's elements, which may be known only at run time.
  Shape sizes(size_t index) const { return b.readSizes((*this)[index]); }
  Dim size(size_t index) const;
  // The same, for a shape: no element is negative.
  Shape extents(size_t index) const;
  // The columns of an input of shape [n, 2].
  std::pair<Shape, Shape> pairs(size_t index) const;

  // An input that must be a constant.
  Tensor constant(size_t index) const;
  Ints ints(size_t index) const { return constant(index).ints(); }
  int64_t integer(size_t index) const;
  // An input that names an axis of a tensor of this rank.
  int64_t axis(size_t index, int64_t rank) const { return resolveAxis(integer(index), rank); }

  Builder& b;
  const Step& step;
  const Attributes& attributes;
  Values inputs;
  int variant;
};

struct Outputs {
  Outputs(Values values) : values(std::move(values)) {}
  Outputs(const Expr& value) : values(1, value) {}
  Outputs(Value* value) : values(1, value) {}

  Values values;
};

struct OpRow {
  std::string_view names;  // with spaces between them
  Outputs (*translate)(const Call&);
  int variant = 0;           // for a function that serves several rows
  std::string_view results;  // if there are several: the names by which functions refer to them
  bool writesVariable = false;
};
using OpRows = std::span<const OpRow>;

OpRows plumbingRows();
OpRows mathRows();
OpRows shapeRows();
OpRows indexingRows();
OpRows layerRows();
OpRows imageRows();
OpRows resizingRows();
OpRows detectionRows();
OpRows listRows();
OpRows quantizationRows();
OpRows signalRows();

// Null for an op that we do not know.
const OpRow* findOp(std::string_view name);
std::vector<std::string> opNames();

// The height and width that an input gives, for a node whose first input is an image.
Shape imageSize(const Call& call, size_t input);

// For a node with complex operands, each of which is a real tensor with its two parts along one more axis.
Outputs translateComplex(const OpRow& row, const Call& call);

}  // namespace ferry::tensorflow
