// Ops that look up and count categories. See tables.cpp for how a lookup gets its table.
#include <set>

#include "base/error.h"
#include "formats/tensorflow/ops/table.h"
#include "ops/formulas/indices.h"
#include "ops/formulas/lookup.h"
#include "ops/formulas/segments.h"

namespace ferry::tensorflow {
namespace {

// No lookup reads a handle any more, but loops and branches still pass it along.
Value* handle(const Reading& n) { return n.b.scalar(0, DType::Int32); }

// (keys, values, x, default)
Expr find(const Reading& n) { return lookUp(n[2], n.constant(0).load(), n[1], n[3]); }

// (keys, values)
Value* tableSize(const Reading& n) {
  const Ints keys = n.ints(0);
  return n.b.scalar(static_cast<double>(std::set(keys.begin(), keys.end()).size()), DType::Int64);
}

// (ids, size, weights). Ids from `size` on are dropped, and no weights means ones. With `variant`, a matrix is counted
// row by row.
Expr countIds(const Reading& n) {
  const Dim size = n.extent(1);
  const bool isByRow = n.variant<bool>() && n[0]->rank() == 2;
  const Shape shape = isByRow ? Shape{n[0]->dim(0), size} : Shape{size};
  const Expr limit = sizeScalar(n.b, size, DType::Int32);
  Expr ids = n[0].binary(Binary::Max, 0.0).binary(Binary::Min, limit.cast(n[0]->dtype())).cast(DType::Int32);
  if (isByRow) ids = ids.binary(Binary::Less, limit).select(withOwnOffsets(ids, {size}), ids.like(-1));
  const bool isBinary = n.flag("binary_output");
  const Expr weights = n.hasData(2) && !isBinary
                           ? n[2]
                           : filled(n.b, ids->shape(), 1, isFloat(n[2]->dtype()) ? DType::Float32 : DType::Int32);
  const Expr sums = combineSegments(weights.reshape(ids->shape()), ids, elementCount(shape), Combine::Add);
  return (isBinary ? sums.binary(Binary::Min, 1) : sums).reshape(shape).cast(n[2]->dtype());
}

constexpr OpRow rows[] = {
    {"HashTable HashTableV2", handle},
    {"LookupTableFind LookupTableFindV2", find},
    {"LookupTableSize LookupTableSizeV2", tableSize},
    {"Bincount", countIds, 0},
    {"DenseBincount", countIds, 1},
};

}  // namespace

OpRows categoryRows() { return rows; }

}  // namespace ferry::tensorflow
