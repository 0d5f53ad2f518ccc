// The ops that the reader knows, as rows of one table.
#pragma once

#include "formats/import/importer.h"
#include "formats/import/node_context.h"
#include "formats/tensorflow/program.h"

namespace ferry::tensorflow {

// Exporters strip the attributes that have their default value, so each is read with that default.
struct Reading : NodeContext {
  Reading(const Translation& t, const Step& step, int variant)
      : NodeContext(t, variant), step(step), options(t.options()) {}

  // All but `skipFirst` at the front and `skipLast` at the end.
  Values operands(size_t skipFirst, size_t skipLast) const;
  // The columns of an input of shape [n, 2].
  std::pair<Shape, Shape> pairs(size_t index) const;

  // A type that is not a real number is refused.
  DType dtype(std::string_view name, DType fallback = DType::Float32) const;
  // Unknown sizes are -1; nothing if the rank is unknown.
  std::optional<Ints> shape(std::string_view name) const;

  const Step& step;
  const ImportOptions& options;
};

struct OpRow {
  std::string_view names;  // with spaces between them
  Respeller<Reading> read;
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
OpRows audioRows();
OpRows categoryRows();

// Null for an op that we do not know.
const OpRow* findOp(std::string_view name);
std::vector<std::string> opNames();
Values translateStep(const Step& step, const OpRow& row, const Translation& translation);

// The height and width that an input gives, for a node whose first input is an image.
Shape imageSize(const Reading& n, size_t input);

// For a node with complex operands, each of which is a real tensor with its two parts along one more axis.
Values translateComplex(const OpRow& row, const Reading& n);

}  // namespace ferry::tensorflow
