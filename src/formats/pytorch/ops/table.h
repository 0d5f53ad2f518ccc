// ATen's ops, as rows over ours. A row serves every overload of its ops, and their in-place forms.
#pragma once

#include "formats/pytorch/reading.h"

namespace ferry::pytorch {

// Whether an op's results show the memory of its operand, so that a write to either changes both.
enum class Sharing : uint8_t {
  Never,
  Always,
  Pairwise,     // each result with the operand in its place
  IfPossible,   // unless the element type or the order in memory had to change
  IfReordered,  // where it has one operand, and keeps every element
};

struct Row {
  std::string_view ops;  // with spaces between them
  Respeller<Reading> read;
  int variant = 0;
  Sharing sharing = Sharing::Never;
};

// One table for each file of this folder.
using Rows = std::span<const Row>;
Rows arithmeticRows();
Rows assemblyRows();
Rows controlFlowRows();
Rows creationRows();
Rows indexingRows();
Rows normalizationRows();
Rows productRows();
Rows recurrentRows();
Rows reductionRows();
Rows samplingRows();
Rows unaryRows();
Rows viewRows();
Rows windowRows();

// Null for an op that we do not know.
const Row* rowFor(const std::string& op);
std::vector<std::string> opNames();

// The element type in which PyTorch compares the first two arguments.
DType commonType(const Reading& n);
// Python's int(size * scale), for a positive scale.
Dim scaledSize(Builder& b, const Dim& size, double scale);
// Rounded towards zero.
Expr truncated(const Expr& x);
// For each axis, the indices at which a mask is true.
Values coordinatesWhere(const Expr& mask);
// As Tensor.expand: -1 keeps a size. Only fixed sizes of 1 grow, since export takes a dynamic size for a larger one.
Expr expanded(const Expr& x, Shape shape);

}  // namespace ferry::pytorch
