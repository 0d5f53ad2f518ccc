#include "formats/tflite/metadata.h"

#include <algorithm>
#include <array>

#include "formats/tflite/description.h"
#include "formats/tflite/one_tables.h"
#include "formats/tflite/packed_files.h"

namespace ferry::tflite {
namespace {

// These describe the source's operators and tensors by position or version, so they do not outlive a conversion.
constexpr std::array<std::string_view, 6> perishableNames{
    "min_runtime_version", "model_control_dependencies", "OfflineMemoryAllocation", sourceTableName, opTableName,
    executionPlanName};

constexpr std::array<std::string_view, 4> otherReservedNames{descriptionName, packedFilesName, "CONVERSION_METADATA",
                                                             "reduced_precision_support"};

Types declaredTypesOf(const Listing& listing, const std::vector<ListedEnd>& ends) {
  Types types;
  for (const ListedEnd& end : ends)
    types.push_back(listing.tensors.at(end.tensor).declared.value_or(Type::unranked(DType::Other)));
  return types;
}

Metadata descriptionOf(const SourcePtr& table, const Listing& listing) {
  const SourceDescription source{table, declaredTypesOf(listing, listing.inputs),
                                 declaredTypesOf(listing, listing.outputs)};
  return {.name = std::string(descriptionName),
          .content = table,
          .voidedBy = {EndChange::Meaning, EndChange::Layout},
          .revise = [source](const Revision& now) { return reviseDescription(source, now); }};
}

}  // namespace

std::vector<Metadata> readMetadata(const NamedBuffers& buffers, const SourcePtr& file, const Listing& first) {
  std::vector<Metadata> entries;
  for (const auto& [name, content] : buffers) {
    if (name == descriptionName)
      entries.push_back(descriptionOf(content, first));
    else if (!std::ranges::contains(perishableNames, name))
      entries.push_back({.name = name, .content = content});
  }
  if (SourcePtr archive = packedFilesOf(file))
    entries.push_back(
        {.name = std::string(packedFilesName), .content = std::move(archive), .voidedBy = {EndChange::Meaning}});
  return entries;
}

bool isReservedName(std::string_view name) {
  return std::ranges::contains(perishableNames, name) || std::ranges::contains(otherReservedNames, name);
}

}  // namespace ferry::tflite
