#include "formats/tensorflow/program.h"

#include <algorithm>
#include <charconv>
#include <set>

#include "base/error.h"
#include "base/words.h"
#include "formats/tensorflow/messages.h"
#include "formats/tensorflow/ops/table.h"

namespace ferry::tensorflow {
namespace {

constexpr size_t mostSteps = 1'000'000;  // functions that call each other twice multiply

// "node", "node:1" or, within a function, "node:result:1".
std::optional<Port> portNamed(std::string_view tensor, const std::map<std::string, Step*, std::less<>>& names) {
  const size_t first = tensor.find(':');
  const auto found = names.find(tensor.substr(0, first));
  if (found == names.end()) return std::nullopt;
  Port port{found->second};
  if (first == std::string_view::npos) return port;

  const size_t last = tensor.rfind(':');
  const char* end = tensor.data() + tensor.size();
  const auto [stop, error] = std::from_chars(tensor.data() + last + 1, end, port.index);
  if (error != std::errc() || stop != end || port.index < 0 || port.index > mostResults) return std::nullopt;
  const OpRow* row = findOp(port.step->op);
  if (first == last || !row || row->results.empty()) return port;
  const int position = positionIn(row->results, tensor.substr(first + 1, last - first - 1));
  if (position < 0) return std::nullopt;
  return Port{port.step, port.index + position};
}

void takeWeights(Step& constant, const std::string& name, const Manifest& manifest) {
  const tf::DataType type = constant.attributes["dtype"].type();
  // Shards hold int64 as int32, and other floats as float32.
  if (const auto found = manifest.find(name); found != manifest.end()) {
    const auto& [weights, storedType] = found->second;
    constant.weights = dtypeOf(type) == DType::Other ? weights : weights.converted(dtypeOf(type));
    constant.storedType = storedType;
  } else if (type != tf::DT_STRING) {
    constant.problem = "the weights manifest lacks this constant";
  }
}

}  // namespace

bool Port::operator<(const Port& other) const {
  return std::pair(step->id, index) < std::pair(other.step->id, other.index);
}

std::string_view takeWord(std::string_view& words) {
  const std::string_view word = words.substr(0, words.find(' '));
  words.remove_prefix(std::min(word.size() + 1, words.size()));
  return word;
}

int positionIn(std::string_view words, std::string_view word) {
  for (int position = 0; !words.empty(); ++position)
    if (takeWord(words) == word) return position;
  return -1;
}

bool Step::is(std::string_view ops) const { return hasWord(ops, op); }

Port Step::input(size_t index) const {
  if (index >= inputs.size()) invalid("the node ", name, " (", op, ") has too few inputs");
  return inputs[index];
}

template <class Nodes>
std::vector<Step*> Program::addNodes(const Nodes& nodes, const std::string& prefix, Names& names,
                                     std::string_view function) {
  std::vector<Step*> added;
  for (const tf::NodeDef& node : nodes) {
    if (node.name().empty() || node.op().empty()) invalid("a node has no name or no op");
    Step& step = *added.emplace_back(&add(prefix + node.name(), node.op()));
    step.attributes = Attributes(&node);
    if (!names.emplace(node.name(), &step).second) invalid("two nodes are named ", step.name);
    if (std::ranges::any_of(node.attr(), [](const tf::AttrEntry& entry) { return entry.value().has_placeholder(); }))
      step.problem = "it takes an attribute from the caller of its function";
    if (manifest_ && step.op == "Const") takeWeights(step, node.name(), *manifest_);
  }
  // TF.js renames a function's constants to FUNCTION/NAME, but not where they are results or control inputs.
  const std::string folder = text(function, "/");
  for (const tf::NodeDef& node : nodes)
    if (manifest_ && node.name().starts_with(folder))
      names.emplace(node.name().substr(folder.size()), names.at(node.name()));
  for (int i = 0; i < nodes.size(); ++i) {
    for (const std::string_view input : nodes[i].input()) {
      const bool isControl = input.starts_with('^');
      const std::optional<Port> port = portNamed(input.substr(isControl ? 1 : 0), names);
      if (!port) invalid("the node ", added[i]->name, " uses ", input, ", which nothing makes");
      if (isControl)
        added[i]->controls.push_back(port->step);
      else
        added[i]->inputs.push_back(*port);
    }
  }
  return added;
}

Program::Program(std::shared_ptr<const Messages> messages, const tf::GraphDef& graph, std::optional<Manifest> manifest)
    : messages_(std::move(messages)), manifest_(std::move(manifest)) {
  if (graph.node().empty()) invalid("it has no nodes");
  for (const tf::FunctionDef& function : graph.library().function())
    functions_.emplace(function.signature().name(), &function);
  graphSteps_ = addNodes(graph.node(), "", names_);
}

Step& Program::add(std::string name, std::string op, Ports inputs) {
  if (steps_.size() >= mostSteps) fail(ErrorCode::TooLarge, "the model has more than ", mostSteps, " nodes");
  return steps_.emplace_back(
      Step{.id = steps_.size(), .name = std::move(name), .op = std::move(op), .inputs = std::move(inputs)});
}

Region Program::instantiate(const std::string& function, const std::string& prefix, int callDepth) {
  if (!hasFunction(function)) invalid("the function \"", function, "\" is called but not defined");
  const tf::FunctionDef& definition = *functions_.at(function);
  Region region;
  Names names;
  for (const auto& parameter : definition.signature().input_arg()) {
    region.parameters.push_back({&add(prefix + parameter.name(), "Parameter")});
    names.emplace(parameter.name(), region.parameters.back().step);
  }
  const size_t scope = steps_.size();
  for (Step* step : addNodes(definition.node_def(), prefix, names, function)) {
    step->callDepth = callDepth;
    step->scope = scope;
  }

  const auto need = [&](const std::string& tensor) {
    const std::optional<Port> port = portNamed(tensor, names);
    if (!port) invalid("the function ", function, " gives \"", tensor, "\", which nothing makes");
    return *port;
  };
  for (const auto& result : definition.signature().output_arg()) {
    const auto entry = std::ranges::find(definition.ret(), result.name(), &tf::NameEntry::key);
    region.results.push_back(need(entry == definition.ret().end() ? result.name() : entry->value()));
  }
  for (const tf::NameEntry& entry : definition.control_ret()) region.effects.push_back(need(entry.value()).step);
  std::ranges::sort(region.effects, {}, &Step::id);
  return region;
}

Constant Program::constantOf(const Step& step) const {
  return step.weights ? *step.weights : messages_->constantOf(step.attributes["value"].tensor());
}

std::optional<Port> Program::find(std::string_view tensor) const { return portNamed(tensor, names_); }

Port Program::get(std::string_view tensor) const {
  const std::optional<Port> port = find(tensor);
  if (!port) invalid("the graph has no tensor named \"", tensor, "\"");
  return *port;
}

// Depth first, without recursion: a chain may be as long as the model.
std::vector<Step*> stepsOf(const Region& region, Edges edges, const std::function<void(Step&)>& prepare) {
  const std::set<Port> border(region.parameters.begin(), region.parameters.end());
  std::set<const Step*> seen;
  std::vector<Step*> order;
  std::vector<std::pair<Step*, bool>> pending;  // a step, and whether its inputs are done
  const auto follow = [&](const Ports& ports, const std::vector<Step*>& controls) {
    for (size_t i = ports.size(); i-- > 0;)
      if (!border.contains(ports[i])) pending.emplace_back(ports[i].step, false);
    for (size_t i = edges == Edges::Data ? 0 : controls.size(); i-- > 0;)
      if (!border.contains({controls[i]})) pending.emplace_back(controls[i], false);
  };
  follow({}, region.effects);
  follow(region.results, {});
  while (!pending.empty()) {
    const auto [step, isReady] = pending.back();
    pending.pop_back();
    if (isReady) order.push_back(step);
    if (isReady || !seen.insert(step).second) continue;
    if (prepare) prepare(*step);
    pending.emplace_back(step, true);
    follow(step->inputs, step->controls);
  }
  return order;
}

std::vector<Step*> allStepsOf(const Region& region, const std::function<void(Step&)>& prepare) {
  std::vector<Step*> steps = stepsOf(region, Edges::DataAndControl, prepare);
  std::set<const Step*> seen(steps.begin(), steps.end());
  for (size_t i = 0; i < steps.size(); ++i)
    for (const Region& inner : steps[i]->regions)
      for (Step* step : stepsOf(inner, Edges::DataAndControl, prepare))
        if (seen.insert(step).second) steps.push_back(step);
  return steps;
}

std::optional<Port> handedOn(Port port) {
  const Step& step = *port.step;
  if (step.inputs.empty() || !step.problem.words.empty()) return std::nullopt;
  if (step.op == "IdentityN") return step.input(static_cast<size_t>(port.index));
  if (step.is("Identity RefIdentity Switch RefSwitch _SwitchN NextIteration RefNextIteration")) return step.inputs[0];
  return std::nullopt;
}

Port withoutIdentities(Port port) {
  for (size_t hops = 0; port.step->is("Identity RefIdentity IdentityN") && handedOn(port); ++hops) {
    if (hops > mostSteps) invalid("the node ", port.step->name, " depends on its own result");
    port = *handedOn(port);
  }
  return port;
}

}  // namespace ferry::tensorflow
