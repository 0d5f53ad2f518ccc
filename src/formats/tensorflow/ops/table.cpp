#include "formats/tensorflow/ops/table.h"

#include <algorithm>
#include <map>

#include "base/error.h"

namespace ferry::tensorflow {
namespace {

const std::map<std::string_view, const OpRow*>& rowsByName() {
  static const auto rows = [] {
    std::map<std::string_view, const OpRow*> all;
    for (const OpRows family : {plumbingRows(), mathRows(), shapeRows(), indexingRows(), layerRows(), imageRows(),
                                resizingRows(), detectionRows(), listRows(), quantizationRows(), signalRows()})
      for (const OpRow& row : family)
        for (std::string_view names = row.names; !names.empty();) all.emplace(takeWord(names), &row);
    return all;
  }();
  return rows;
}

}  // namespace

Expr Call::operator[](size_t index) const { return {b, index < inputs.size() ? inputs[index] : nullptr}; }

Values Call::operands(size_t skipFirst, size_t skipLast) const {
  if (skipFirst + skipLast >= inputs.size()) invalid("it has too few inputs");
  return {inputs.begin() + static_cast<ptrdiff_t>(skipFirst), inputs.end() - static_cast<ptrdiff_t>(skipLast)};
}

Dim Call::size(size_t index) const { return b.readSizes((*this)[index].reshape({})).at(0); }

Shape Call::extents(size_t index) const {
  Shape shape = sizes(index);
  for (Dim& size : shape)
    if (size.isSymbol()) size = max(size, 0);
  return shape;
}

std::pair<Shape, Shape> Call::pairs(size_t index) const {
  const Shape all = extents(index);
  std::pair<Shape, Shape> columns;
  for (size_t i = 0; i < all.size(); ++i) (i % 2 == 0 ? columns.first : columns.second).push_back(all[i]);
  return columns;
}

Tensor Call::constant(size_t index) const {
  const Constant* known = (*this)[index]->constant();
  if (!known)
    unsupported("its input number ", index + 1, " must be a constant; ", option("inputShapes"), " may make it one");
  return known->load();
}

int64_t Call::integer(size_t index) const {
  const Ints values = ints(index);
  if (values.size() != 1) invalid("its input number ", index + 1, " must be one number");
  return values[0];
}

const OpRow* findOp(std::string_view name) {
  const auto found = rowsByName().find(name);
  return found == rowsByName().end() ? nullptr : found->second;
}

std::vector<std::string> opNames() {
  std::string_view structural =
      "Const HostConst Placeholder PlaceholderV2 Variable VariableV2 VarHandleOp NoOp Assert ControlTrigger "
      "PartitionedCall StatefulPartitionedCall If StatelessIf Case StatelessCase While StatelessWhile "
      "Enter RefEnter Exit RefExit Merge RefMerge";
  std::vector<std::string> names;
  while (!structural.empty()) names.emplace_back(takeWord(structural));
  for (const auto& [name, row] : rowsByName()) names.emplace_back(name);
  std::ranges::sort(names);
  return names;
}

}  // namespace ferry::tensorflow
