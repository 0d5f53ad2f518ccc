#include "formats/tflite/read/flex.h"

#include <algorithm>
#include <set>

#include "formats/tensorflow/structure.h"
#include "formats/tflite/flex_options.h"
#include "formats/tflite/read/operators.h"

namespace ferry::tflite {
namespace {

using tensorflow::NodeDefinition;
using tensorflow::Port;
using tensorflow::Region;
using tensorflow::Step;

constexpr std::string_view prefix = "Flex";

// Nothing if the options are damaged.
std::optional<NodeDefinition> definitionOf(const LiteFile& file, const schema::Operator& table) {
  try {
    return NodeDefinition::fromWire(nodeDefIn(*file.customOptionsOf(table)));
  } catch (const Error& error) {
    if (!error.blamesModel()) throw;
    return std::nullopt;
  }
}

bool hasList(const schema::SubGraph& graph, const flatbuffers::Vector<int32_t>* tensors) {
  return std::ranges::any_of(itemsOf(tensors), [&](int32_t index) {
    return index != absent && itemAt(graph.tensors(), index, "tensor")->type() == TensorType::VARIANT;
  });
}

}  // namespace

// Sketches the file as a TensorFlow program, in as much detail as the study of its lists looks at.
class FlexOperators::ListStudy {
 public:
  ListStudy(const LiteFile& file, std::map<const schema::Operator*, Node>& nodes) : file_(file), nodes_(nodes) {}

  // False if a list is one of the model's ends, or meets an operator that we do not know.
  bool run() {
    const auto& graphs = itemsOf(file_.root.subgraphs());
    for (const schema::SubGraph* graph : graphs) regions_.push_back(sketch(*graph));
    std::set<int64_t> called;
    for (const auto& [step, indices] : callers_)
      for (const int64_t index : indices)
        if (!called.insert(index).second || !attach(*step, index)) return false;
    Region all;
    for (int64_t index = 0; index < std::ssize(regions_); ++index) {
      if (called.contains(index)) continue;
      if (hasList(*graphs[index], graphs[index]->inputs()) || hasList(*graphs[index], graphs[index]->outputs()))
        return false;
      all.results.insert(all.results.end(), regions_[index].results.begin(), regions_[index].results.end());
    }
    if (!isFollowed_) return false;
    tensorflow::studyLists(program_, all);
    for (const auto& [node, step] : steps_) node->listUse = step->listUse;
    return true;
  }

 private:
  bool attach(Step& step, int64_t index) {
    if (index < 0 || index >= std::ssize(regions_)) return false;
    const Region& region = step.regions.emplace_back(regions_[index]);
    if (!step.isLoop()) return region.parameters.size() + 1 == step.inputs.size();
    const bool isBody = step.regions.size() == 2;
    return region.parameters.size() == step.inputs.size() && (!isBody || region.results.size() == step.inputs.size());
  }

  // For a tensor that no operator makes. Only integers matter, as shapes and as the steps of counters.
  Port constant(const schema::SubGraph& graph, int32_t index) {
    Step& step = program_.add("", "Other");
    if (index == absent) return {&step};
    const schema::Tensor& tensor = *itemAt(graph.tensors(), index, "tensor");
    if (tensor.type() == TensorType::VARIANT) isFollowed_ = false;
    if (tensor.type() == TensorType::INT32 || tensor.type() == TensorType::INT64)
      step.weights = file_.constantOf(tensor, graph);
    if (step.weights) step.op = "Const";
    return {&step};
  }

  Step& stepFor(const Operator& op) {
    Step& step = program_.add("", op.code == Code::ADD ? "Add" : "Other");
    if (const auto known = nodes_.find(op.table); known != nodes_.end()) {
      step.op = known->second.definition.op();
      step.attributes = known->second.definition.attributes();
      steps_.emplace_back(&known->second, &step);
    }
    const bool touchesList = hasList(*op.graph, op.table->inputs()) || hasList(*op.graph, op.table->outputs());
    if (op.code == Code::WHILE || op.code == Code::IF) {
      step.op = op.code == Code::IF ? "If" : "While";
      if (touchesList) callers_.emplace_back(&step, subgraphsOf(op));
    } else if (touchesList && !step.op.contains("TensorList") && !step.is("Identity IdentityN")) {
      isFollowed_ = false;
    }
    return step;
  }

  Region sketch(const schema::SubGraph& graph) {
    std::map<int32_t, Port> ports;
    const auto portOf = [&](int32_t index) {
      if (!ports.contains(index)) ports[index] = constant(graph, index);
      return ports[index];
    };
    Region region;
    for (const int32_t index : itemsOf(graph.inputs()))
      region.parameters.push_back(ports[index] = {&program_.add("", "Parameter")});
    for (const schema::Operator* table : itemsOf(graph.operators())) {
      Step& step = stepFor({nullptr, &graph, table, codeOf(file_.entryOf(*table))});
      for (const int32_t index : itemsOf(table->inputs())) step.inputs.push_back(portOf(index));
      int position = 0;
      for (const int32_t index : itemsOf(table->outputs())) ports[index] = {&step, position++};
    }
    for (const int32_t index : itemsOf(graph.outputs())) region.results.push_back(portOf(index));
    return region;
  }

  const LiteFile& file_;
  std::map<const schema::Operator*, Node>& nodes_;
  tensorflow::Program program_;
  std::vector<Region> regions_;                  // by the index of the subgraph
  std::vector<std::pair<Step*, Ints>> callers_;  // the loops and branches that carry lists, with their subgraphs
  std::vector<std::pair<Node*, const Step*>> steps_;
  bool isFollowed_ = true;
};

FlexOperators::FlexOperators(const LiteFile& file) {
  bool hasLists = false;
  for (const schema::SubGraph* graph : itemsOf(file.root.subgraphs())) {
    for (const schema::Operator* table : itemsOf(graph->operators())) {
      if (codeOf(file.entryOf(*table)) != Code::CUSTOM) continue;
      const std::string name = file.opNameOf(*table);
      if (!name.starts_with(prefix) || !tensorflow::isKnownOp(name.substr(prefix.size()))) continue;
      const std::optional<NodeDefinition> definition = definitionOf(file, *table);
      if (!definition || text(prefix, definition->op()) != name) continue;
      nodes_.emplace(table, Node{*definition});
      hasLists = hasLists || name.contains("TensorList");
    }
  }
  followsLists_ = hasLists && ListStudy(file, nodes_).run();
}

ListedNode FlexOperators::listedNodeOf(const Operator& op, bool mayPassThrough) const {
  const Node& node = nodes_.at(op.table);
  const auto translate = [op, node, mayPassThrough](const Translation& t) {
    const Reading n(op, t);
    try {
      // TensorFlow sees the stored integers of a quantized tensor.
      Values operands;
      for (size_t i = 0; i < n.inputCount(); ++i) operands.push_back(n.plain(i));
      const Values results =
          node.definition.translate({t.b, t.importer, operands, t.attributes, t.outputCount}, node.listUse);
      t.attributes.refuseUnread();
      return withDeclaredElements(n, results);
    } catch (const Error& error) {
      if (!mayPassThrough || !error.blamesModel()) throw;
      t.warn(message("it still needs the Flex delegate: ", error.message));
      return passThrough(n);
    }
  };
  return {.op = op.file->opNameOf(*op.table), .translate = translate, .attributes = [node] {
            return node.definition.attributes().listed();
          }};
}

}  // namespace ferry::tflite
