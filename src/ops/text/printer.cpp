#include "base/error.h"
#include "ops/text/table.h"
#include "ops/text/text_form.h"

namespace ferry {
namespace {

constexpr int64_t mostPrintedElements = 8;

std::string nameOf(const Value* value) { return text("v", value->id()); }

std::string listOf(const Values& values, bool withTypes = false) {
  std::string list;
  for (const Value* value : values)
    list += text(list.empty() ? "" : ", ", nameOf(value), withTypes ? text(": ", value->type()) : "");
  return list;
}

std::string attributesOf(const Op& op) {
  const Op* standard = opLabelled(op.label());
  const std::vector<Field> fields = op.fields();
  const std::vector<Field> defaults = standard ? standard->fields() : std::vector<Field>();
  std::string attributes;
  for (size_t i = 0; i < fields.size(); ++i)
    if (i >= defaults.size() || !holdEqualValues(fields[i], defaults[i]))
      attributes += text(" ", fields[i].name, "=", fields[i]);
  return attributes;
}

std::string contentOf(const Constant& constant) {
  if (constant.count() > mostPrintedElements || constant.dtype() == DType::Other) return "random";
  const std::string list = text(constant.reals());
  return text("{", list.substr(1, list.size() - 2), "}");
}

std::string print(const Graph& graph, const std::string& indent) {
  std::string out = text("(", listOf(graph.inputs(), true), ") {\n");
  std::vector<bool> isPrinted(graph.valueCount());
  const auto printConstants = [&](const Values& values) {
    for (const Value* value : values) {
      if (!value->constant() || isPrinted[value->id()]) continue;
      isPrinted[value->id()] = true;
      out += text(indent, "  ", nameOf(value), " = ", value->type(), " ", contentOf(*value->constant()), "\n");
    }
  };
  for (const Node* node : graph.nodes()) {
    printConstants(node->inputs());
    out += text(indent, "  ", listOf(node->outputs(), true), " = ", node->op().label(), "(", listOf(node->inputs()),
                ")", attributesOf(node->op()));
    for (const auto& subgraph : node->subgraphs) out += " " + print(*subgraph, indent + "  ");
    out += '\n';
  }
  printConstants(graph.outputs());
  return text(out, indent, "  return ", listOf(graph.outputs()), "\n", indent, "}");
}

}  // namespace

std::string printGraph(const Graph& graph) { return print(graph, "") + "\n"; }

}  // namespace ferry
