#include "api/tables.h"

#include <array>

#include "base/words.h"
#include "formats/kit/runtime.h"

namespace ferry {
namespace {

using kit::Kernel;
using kit::Runtime;

std::vector<std::string> namesOf(kit::TypeSet types) {
  std::vector<std::string> names;
  if ((types | kit::plain(DType::Other)) == kit::anyType) return {"any"};
  for (int index = 0; index <= static_cast<int>(DType::Other); ++index) {
    const auto dtype = static_cast<DType>(index);
    if (types & kit::plain(dtype)) names.push_back(text(dtype));
    if (types & kit::quantized(dtype)) names.push_back(text("quantized ", dtype));
  }
  return names;
}

Json describe(const Runtime& runtime) {
  constexpr std::array severities{"required", "device", "slow"};
  std::map<std::string, kit::TypeSet> types;
  for (const Kernel& row : runtime.allKernels())
    for (const std::string& op : splitAt(' ', row.ops)) types[op] |= row.types;

  Json table;
  table["name"] = runtime.name;
  table["severity"] = severities.at(static_cast<size_t>(runtime.severity));
  table["kernels"] = Json::object();
  for (const auto& [op, set] : types) table["kernels"][op] = namesOf(set);
  table["quirks"] = Json::array();
  for (const kit::Quirk* quirk : runtime.allQuirks()) {
    Json& row = table["quirks"].emplace_back();
    row["ops"] = splitAt(' ', quirk->ops);
    row["fault"] = quirk->fault;
    row["seen"] = quirk->seen;
  }
  return table;
}

}  // namespace

std::set<std::string> writtenOps(const Format& format) {
  std::set<std::string> ops;
  for (const Profile& profile : format.profiles)
    for (const Kernel& row : profile.runtimes[0]->allKernels())
      for (const std::string& op : splitAt(' ', row.ops)) ops.insert(op);
  return ops;
}

Json describeRuntimes(const Format& format) {
  Json tables = Json::array();
  for (const Profile& profile : format.profiles)
    for (const Runtime* runtime : profile.runtimes) tables.emplace_back(describe(*runtime))["profile"] = profile.name;
  return tables;
}

}  // namespace ferry
