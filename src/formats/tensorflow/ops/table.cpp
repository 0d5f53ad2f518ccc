#include "formats/tensorflow/ops/table.h"

#include <algorithm>
#include <array>
#include <map>

#include "base/error.h"
#include "formats/tensorflow/messages.h"

namespace ferry::tensorflow {
namespace {

const std::map<std::string_view, const OpRow*>& rowsByName() {
  static const auto rows = [] {
    std::map<std::string_view, const OpRow*> all;
    for (const OpRows family :
         {plumbingRows(), mathRows(), shapeRows(), indexingRows(), layerRows(), imageRows(), resizingRows(),
          detectionRows(), listRows(), quantizationRows(), signalRows(), audioRows(), categoryRows()})
      for (const OpRow& row : family)
        for (std::string_view names = row.names; !names.empty();) all.emplace(takeWord(names), &row);
    return all;
  }();
  return rows;
}

}  // namespace

Values Reading::operands(size_t skipFirst, size_t skipLast) const {
  if (skipFirst + skipLast >= inputCount()) invalid("it has too few inputs");
  return {inputs().begin() + static_cast<ptrdiff_t>(skipFirst), inputs().end() - static_cast<ptrdiff_t>(skipLast)};
}

std::pair<Shape, Shape> Reading::pairs(size_t index) const {
  const Shape all = extents(index);
  std::pair<Shape, Shape> columns;
  for (size_t i = 0; i < all.size(); ++i) (i % 2 == 0 ? columns.first : columns.second).push_back(all[i]);
  return columns;
}

DType Reading::dtype(std::string_view name, DType fallback) const {
  if (!has(name)) return fallback;
  const DType dtype = dtypeOf(enumerated<tf::DataType>(name));
  if (dtype == DType::Other) unsupported("we cannot compute with ", string(name));
  return dtype;
}

std::optional<Ints> Reading::shape(std::string_view name) const {
  attributes.read(name);
  return step.attributes.shape(name);
}

const OpRow* findOp(std::string_view name) {
  const auto found = rowsByName().find(name);
  return found == rowsByName().end() ? nullptr : found->second;
}

Values translateStep(const Step& step, const OpRow& row, const Translation& translation) {
  const Reading n(translation, step, row.variant);
  const bool isComplex = std::ranges::any_of(std::array{"T", "Tparams", "SrcT", "DstT"},
                                             [&](auto name) { return step.attributes.isComplex(name); });
  return isComplex ? translateComplex(row, n) : respell(row.read, n);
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
