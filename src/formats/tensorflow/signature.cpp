#include "formats/tensorflow/signature.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/error.h"
#include "formats/tensorflow/messages.h"
#include "formats/tensorflow/placeholders.h"

namespace ferry::tensorflow {
namespace {

bool isTraining(const Step& step) {
  const std::string_view op = step.op;
  return op.starts_with("Apply") || op.starts_with("ResourceApply") || ("/" + step.name).contains("/gradients/") ||
         step.name.starts_with("gradients_") || step.name.starts_with("gradient_tape/");
}

bool isBookkeeping(const Step& step) {
  return step.op.starts_with("Assign") || step.op.ends_with("Summary") ||
         step.is("NoOp Assert PrintV2 SaveV2 Switch RefSwitch Enter RefEnter NextIteration Exit RefExit") ||
         (step.op == "Identity" && !step.inputs.empty() && step.inputs[0].step->is("Switch RefSwitch"));
}

int64_t resultCount(const Step& step) {
  const Attributes& attributes = step.attributes;
  if (step.is("TopK TopKV2")) return 2;
  if (step.is("Split SplitV Unpack")) return attributes[step.op == "Unpack" ? "num" : "num_split"].i();
  return attributes[attributes.has("Tout") ? "Tout" : "T"].list().type_size();
}

// What depends on an input, outside training.
std::set<const Step*> fedSteps(const Program& program, const ImportOptions& options) {
  std::multimap<const Step*, const Step*> users;
  std::vector<const Step*> pending;
  for (const Step* step : program.graphSteps()) {
    for (const Port input : step->inputs) users.emplace(input.step, step);
    if (isPlaceholder(*step) || std::ranges::count(options.inputs, step->name) > 0) pending.push_back(step);
  }
  std::set<const Step*> fed;
  while (!pending.empty()) {
    const Step* step = pending.back();
    pending.pop_back();
    if (isTraining(*step) || !fed.insert(step).second) continue;
    for (auto [user, end] = users.equal_range(step); user != end; ++user) pending.push_back(user->second);
  }
  return fed;
}

std::set<const Step*> usedSteps(const Program& program) {
  std::set<const Step*> used;
  for (const Step* step : program.graphSteps()) {
    if (isTraining(*step) || step->op.ends_with("Summary")) continue;
    used.insert(step->controls.begin(), step->controls.end());
    for (const Port input : step->inputs) used.insert(input.step);
  }
  return used;
}

// A frozen tf.function gives its results as Identity, Identity_1 and so on.
std::vector<End> functionResults(const Program& program, const std::set<const Step*>& used) {
  std::vector<End> results;
  for (Step* step : program.graphSteps()) {
    const bool isResult = step->name == "Identity" || step->name.starts_with("Identity_");
    if (isResult && !used.contains(step)) results.push_back({step->name, {step}});
  }
  const bool isLast = !results.empty() && (program.graphSteps().back()->is("NoOp") ||
                                           results.back().port.step == program.graphSteps().back());
  return isLast ? results : std::vector<End>();
}

// The ends of the inference graph: what depends on an input, and is used by nothing but training and summaries.
// If they are unclear, the one output refuses with a list of them, which leaves `inspect` working.
std::vector<End> guessOutputs(Program& program, const ImportOptions& options) {
  const std::set<const Step*> used = usedSteps(program);
  if (std::vector<End> results = functionResults(program, used); !results.empty()) return results;
  const std::set<const Step*> live = fedSteps(program, options);
  const bool trains = std::ranges::any_of(program.graphSteps(), [](const Step* step) { return isTraining(*step); });

  std::vector<End> outputs;
  std::vector<std::string> names;
  bool hasLeftovers = false;
  for (Step* step : program.graphSteps()) {
    if (used.contains(step) || step->inputs.empty()) continue;
    const bool isCandidate = live.contains(step) && !isBookkeeping(*step);
    hasLeftovers = hasLeftovers || (live.contains(step) && !isCandidate && step->op != "Assert");
    for (int i = 0; isCandidate && i < std::clamp<int64_t>(resultCount(*step), 1, mostResults); ++i)
      outputs.push_back({names.emplace_back(i == 0 ? step->name : text(step->name, ":", i)), {step, i}});
  }
  if (!options.outputs.empty() || (!outputs.empty() && !trains && (outputs.size() == 1 || !hasLeftovers)))
    return outputs;

  Step& unclear = program.add("outputs", "GraphDef");
  unclear.problem = outputs.empty() ? message("nothing in the graph depends on a placeholder; name its ends with ",
                                              option("inputs"), " and ", option("outputs"))
                                    : message("the graph does not say what its outputs are; choose with ",
                                              option("outputs"), ", perhaps among ", enumerate(names, 20));
  return {{unclear.name, {&unclear}}};
}

// The tensors that `outputs` names, if they are all among the graph's own.
std::optional<std::vector<End>> chosenOutputs(const Program& program, const ImportOptions& options) {
  std::vector<End> outputs;
  for (const std::string& name : options.outputs)
    if (const std::optional<Port> port = program.find(name)) outputs.push_back({name, *port});
  if (outputs.empty() || outputs.size() < options.outputs.size()) return std::nullopt;
  return outputs;
}

// TensorFlow.js uses a tensor's full name as its key.
End endOf(const tf::TensorInfoEntry& entry, Program& program) {
  const std::string& key = entry.key();
  const std::string name = key.ends_with(":0") ? key.substr(0, key.size() - 2) : key;
  if (entry.value().has_name()) return {name, program.get(entry.value().name())};
  Step& composite = program.add(name, "TensorInfo");
  composite.problem = "it is a sparse or ragged tensor";
  return {name, {&composite}};
}

}  // namespace

Ends endsOf(const tf::SignatureDef& signature, Program& program, const ImportOptions& options, EndOrder order) {
  Ends ends{.listsUnusedNodes = signature.outputs().empty()};
  for (const tf::TensorInfoEntry& entry : signature.inputs()) {
    // TensorFlow.js also lists the variables that it has frozen or removed.
    const std::optional<Port> port = program.find(entry.value().name());
    if (!port || port->step->weights || entry.value().dtype() == tf::DT_RESOURCE) continue;
    const End input = endOf(entry, program);
    Step& step = *port->step;
    if (input.port.index > 0) unsupported("the input ", input.name, " is not the first result of its node");
    const bool isDeclared = isPlaceholder(step) && declaredType(step).isRanked();
    if (!isDeclared && entry.value().has_tensor_shape())
      step.type = typeOf(entry.value().dtype(), entry.value().tensor_shape());
    ends.inputs.push_back(input);
  }
  for (const tf::TensorInfoEntry& entry : signature.outputs()) ends.outputs.push_back(endOf(entry, program));
  if (order == EndOrder::ByName) {
    std::ranges::sort(ends.inputs, {}, &End::name);
    std::ranges::sort(ends.outputs, {}, &End::name);
  }

  const auto isOutput = [&](const std::string& name) { return std::ranges::count(ends.outputs, name, &End::name) > 0; };
  const std::optional<std::vector<End>> chosen = chosenOutputs(program, options);
  if (chosen && std::ranges::none_of(options.outputs, isOutput)) ends.outputs = *chosen;
  if (ends.outputs.empty()) ends.outputs = guessOutputs(program, options);
  return ends;
}

}  // namespace ferry::tensorflow
