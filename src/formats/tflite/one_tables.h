// The tables that Samsung ONE's tools keep among a Circle file's metadata. Each is a count, then entries of an id, a
// length and that many words or characters; all numbers are 32 bits wide.
#pragma once

#include <map>

#include "formats/model.h"
#include "formats/tflite/dialect.h"

namespace ferry::tflite {

constexpr std::string_view sourceTableName = "ONE_source_table";
constexpr std::string_view opTableName = "ONE_op_table";
constexpr std::string_view executionPlanName = "ONE_execution_plan_table";

// By the position of each operator in the first subgraph, the names of the source nodes that it came from.
std::map<int64_t, std::vector<std::string>> readOrigins(const Source& sourceTable, const Source& opTable);
// Both tables, from the origin of each operator.
std::vector<NamedFile> writeOrigins(const std::vector<Origin>& origins, const std::vector<SourceNode>& sourceNodes);

AttributeTexts describeExecutionPlan(const Source& table);

// All that a plan depends on: the operators, their connections and the sizes of their tensors.
Ints structureOf(const schema::SubGraph& graph, const std::vector<Code>& codes);

}  // namespace ferry::tflite
