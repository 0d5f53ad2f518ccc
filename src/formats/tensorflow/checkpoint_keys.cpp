#include "formats/tensorflow/checkpoint_keys.h"

#include <algorithm>
#include <deque>

#include "formats/tensorflow/structure.h"

namespace ferry::tensorflow {
namespace {

using Keys = std::map<std::string, std::string>;

// Each object's name in the checkpoint: the first of the shortest paths to it.
std::map<int, std::string> pathsOf(const tf::SavedObjectGraph& objects) {
  constexpr size_t longestPath = 4096;
  std::map<int, std::string> paths{{0, ""}};
  for (std::deque<int> pending{0}; !pending.empty(); pending.pop_front()) {
    const int parent = pending.front();
    if (parent < 0 || parent >= objects.nodes_size() || paths[parent].size() > longestPath) continue;
    for (const tf::SavedObject::Child& child : objects.nodes(parent).children()) {
      std::string path = paths[parent];
      for (const char letter : child.local_name())
        path += letter == '.' ? ".." : letter == '/' ? ".S" : std::string{letter};
      if (paths.emplace(child.node_id(), path + "/").second) pending.push_back(child.node_id());
    }
  }
  return paths;
}

// What Python's loader goes by. A Keras 3 model that tf.saved_model.save wrote has no other record.
void addCapturedVariables(Keys& keys, const Program& program, const tf::SavedObjectGraph& objects) {
  const std::map<int, std::string> paths = pathsOf(objects);
  for (const Step* call : program.graphSteps()) {
    if (call->op != "StatefulPartitionedCall") continue;
    const auto& functions = objects.concrete_functions();
    const auto function =
        std::ranges::find(functions, call->attributes["f"].func().name(), &tf::SavedObjectGraph::FunctionEntry::key);
    if (function == functions.end() || function->value().bound_inputs_size() > std::ssize(call->inputs)) continue;
    auto argument = call->inputs.end() - function->value().bound_inputs_size();
    for (const int object : function->value().bound_inputs())
      if (const Step* variable = variableBehind(*argument++); variable && paths.contains(object))
        keys[variable->name] = paths.at(object) + ".ATTRIBUTES/VARIABLE_VALUE";
  }
}

// What TensorFlow Serving goes by: the restore op assigns the results of RestoreV2 nodes, each of which lists its keys.
void addRestoredVariables(Keys& keys, Program& program, Step& restore) {
  const Region region{.effects = {&restore}};
  expandFunctions(program, region);
  for (const Step* step : stepsOf(region)) {
    if (!step->is("Assign AssignVariableOp")) continue;
    const Step* variable = variableBehind(step->input(0));
    const Port value = withoutIdentities(step->input(1));
    if (!variable || value.step->op != "RestoreV2") continue;
    const auto& names = withoutIdentities(value.step->input(1)).step->attributes["value"].tensor().string_val();
    if (!names.empty()) keys[variable->name] = names[std::min(value.index, names.size() - 1)];
  }
}

}  // namespace

Keys checkpointKeys(std::shared_ptr<const Messages> messages, const tf::MetaGraphDef& graph) {
  Program program(std::move(messages), graph.graph_def());
  Keys keys;
  addCapturedVariables(keys, program, graph.object_graph_def());
  if (const std::optional<Port> restore = program.find(graph.saver_def().restore_op_name()))
    addRestoredVariables(keys, program, *restore->step);
  return keys;
}

}  // namespace ferry::tensorflow
