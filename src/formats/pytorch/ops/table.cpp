#include "formats/pytorch/ops/table.h"

#include "base/words.h"

namespace ferry::pytorch {
namespace {

const std::map<std::string, const Row*>& allRows() {
  static const auto all = [] {
    std::map<std::string, const Row*> rows;
    for (const auto table :
         {arithmeticRows, assemblyRows, controlFlowRows, creationRows, indexingRows, normalizationRows, productRows,
          recurrentRows, reductionRows, samplingRows, unaryRows, viewRows, windowRows})
      for (const Row& row : table())
        for (const std::string& op : splitAt(' ', row.ops)) rows[op] = &row;
    return rows;
  }();
  return all;
}

}  // namespace

const Row* rowFor(const std::string& op) {
  const auto found = allRows().find(op);
  return found == allRows().end() ? nullptr : found->second;
}

std::vector<std::string> opNames() {
  std::vector<std::string> names;
  for (const auto& [op, row] : allRows()) names.push_back(op);
  return names;
}

}  // namespace ferry::pytorch
