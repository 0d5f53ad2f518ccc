#include "formats/keras/lister.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/words.h"
#include "formats/keras/connections.h"
#include "formats/keras/layers/wrappers.h"
#include "formats/keras/masks.h"

namespace ferry::keras {
namespace {

constexpr int64_t mostCalls = 200'000;  // models that call each other twice multiply

// Gives each argument the name that the layer's row knows it by.
void nameArguments(Arguments& arguments, std::string_view parameters) {
  const std::vector<std::string> each = splitAt(' ', parameters);
  for (size_t i = 0; i < arguments.size(); ++i) {
    std::string& name = arguments[i].name;
    for (size_t position = 0; position < each.size(); ++position) {
      const std::vector<std::string> names = splitAt('|', each[position]);
      if (name.empty() ? position + 1 == i : std::ranges::contains(names, name)) name = names[0];
    }
    if (name.empty()) name = i == 0 ? "x" : text("argument ", i + 1);
  }
  // Keras 3 also takes the first argument by its keyword.
  for (Argument& argument : arguments)
    if (hasWord("inputs sequences query", argument.name)) argument.name = "x";
}

class Lister {
 public:
  explicit Lister(const std::shared_ptr<const ParsedModel>& saved)
      : version_(saved->version), nodes_(saved, *listing_) {}

  std::shared_ptr<Listing> list(const Layer& model) {
    listing_->name = model.name;
    Flows inputs;
    for (const auto& [name, type] : inputsOf(model)) {
      const TensorId id = inputs.emplace_back(Flow{nodes_.addTensor(name)}).id;
      listing_->tensors[id].declared = type;
      listing_->inputs.push_back({name, id});
    }
    const Flows outputs = listModel(model, "", inputs, {});
    const std::vector<std::string> names = outputNamesOf(model, outputs.size());
    for (size_t i = 0; i < outputs.size(); ++i) listing_->outputs.push_back({names[i], asOutput(outputs[i], names[i])});
    return listing_;
  }

 private:
  TensorId asOutput(const Flow& flow, const std::string& name) {
    if (!flow.half) return flow.id;
    const TensorId id = nodes_.addTensor(name + "/cast");
    const auto cast = [half = *flow.half](const Translation& t) {
      const Expr x(t.b, t.inputs[0]);
      return Values{isFloat(x->dtype()) ? x.cast(half) : x};
    };
    listing_->nodes.push_back({.op = "Cast", .inputs = {flow.id}, .outputs = {id}, .translate = cast});
    return id;
  }

  // `context` holds the keywords that a model passes on to its layers.
  Flows listModel(const Layer& model, const std::string& prefix, Flows flows, const Arguments& context) {
    if (model.kind == Layer::Functional) return listFunctional(model, prefix, flows, context);
    for (const Layer& layer : model.layers) {
      if (layer.kind == Layer::Input) continue;
      Call call = callOn(prefix + layer.name, flows, context);
      call.outputCount = resultCountOf(layer);
      flows = list(layer, std::move(call));
    }
    return flows;
  }

  Flows listFunctional(const Layer& model, const std::string& prefix, const Flows& inputs, const Arguments& context) {
    const Connections wiring = connectionsOf(model, version_);
    if (wiring.inputs.size() != inputs.size())
      invalid("the model ", model.name, " takes ", wiring.inputs.size(), " inputs, and is given ", inputs.size());
    std::map<std::pair<std::string, int64_t>, Flows> results;
    const auto flowOf = [&](const TensorReference& tensor) {
      const Flows& all = results[{tensor.layer, tensor.call}];
      if (tensor.output >= std::ssize(all)) invalid("the layer ", tensor.layer, " lacks a result that is used");
      return all[tensor.output];
    };
    for (size_t i = 0; i < inputs.size(); ++i) results[{wiring.inputs[i].layer, 0}] = {inputs[i]};
    for (const WiredCall& wired : wiring.calls) {
      const std::string name = prefix + wired.layer->name;
      Call call{wired.number == 0 ? name : text(name, "@", wired.number), wired.arguments, {}, wired.outputCount};
      for (Argument& argument : call.arguments)
        for (Argument* tensor : argument.tensors()) {
          tensor->operand = call.flows.size();
          call.flows.push_back(flowOf(tensor->reference));
        }
      call.arguments = joined(std::move(call.arguments), context);
      results[{wired.layer->name, wired.number}] = list(*wired.layer, std::move(call));
    }
    Flows outputs;
    for (const TensorReference& tensor : wiring.outputs) outputs.push_back(flowOf(tensor));
    return outputs;
  }

  Flows list(const Layer& layer, Call call) {
    if (++callCount_ > mostCalls) fail(ErrorCode::TooLarge, "the model has more than ", mostCalls, " layers");
    const bool isRecurrent = layer.kind == Layer::Bidirectional || layer.kind == Layer::StackedCells;
    nameArguments(call.arguments, layer.row ? layer.row->parameters : isRecurrent ? "initial_state mask" : "");
    Flows results;
    if (layer.isModel())
      results = listNested(layer, call);
    else if (layer.kind == Layer::TimeDistributed)
      results = listTimeDistributed(layer, call);
    else if (layer.kind == Layer::Bidirectional)
      results = listBidirectional(layer, call);
    else if (layer.kind == Layer::StackedCells)
      results = listStackedCells(layer, call);
    else if (layer.kind == Layer::Transparent)
      results = list(layer.layers[0], callOn(call.name, flowsIn(call, "x")));
    else
      results = listPlain(layer, std::move(call));
    if (!results.empty()) listing_->tensors[results[0].id].alias = layer.name;
    return results;
  }

  // With the masks that the call names, where it does.
  static Flows maskedInputsOf(const Call& call) {
    Flows inputs = flowsIn(call, "x");
    const Flows masks = flowsIn(call, "mask");
    for (size_t i = 0; i < masks.size() && masks.size() == inputs.size(); ++i)
      inputs[i].sharedMask = std::make_shared<TensorId>(masks[i].id);
    return inputs;
  }

  static Arguments contextOf(const Call& call) {
    const auto training = std::ranges::find(call.arguments, "training", &Argument::name);
    const bool isGiven = training != call.arguments.end() && training->kind == Argument::Literal;
    return isGiven ? Arguments{*training} : Arguments();
  }

  static Flow onlyInputOf(const Layer& layer, const Flows& inputs) {
    if (inputs.size() != 1) unsupported("the ", layer.className, " ", layer.name, " has ", inputs.size(), " inputs");
    return inputs[0];
  }

  Flows listNested(const Layer& model, const Call& call) {
    return listModel(model, model.name.empty() ? call.name : call.name + "/", maskedInputsOf(call), contextOf(call));
  }

  // The steps join the batch for the inner layer.
  Flows listTimeDistributed(const Layer& wrapper, const Call& call) {
    const Layer& inner = wrapper.layers[0];
    const Flow input = onlyInputOf(wrapper, maskedInputsOf(call));
    const auto reshaped = [&](const std::string& name, const Flows& flows, Respeller<Reading> read) {
      return nodes_.addNode(wrapper, wrapper.op, callOn(name, flows), read)[0];
    };
    Flow steps = reshaped(call.name + "/steps", {input}, foldSteps);
    if (input.mask() != absent) *steps.sharedMask = reshaped(call.name + "/steps/mask", {{input.mask()}}, foldSteps).id;
    const Flow result =
        onlyInputOf(wrapper, list(inner, callOn(text(call.name, "/", inner.name), {steps}, contextOf(call))));
    Flow output = reshaped(call.name, {result, input}, unfoldSteps);
    output.half = result.half;
    const bool hasOwnMask = !version_.isAtLeast(3) && result.mask() != absent && result.mask() != steps.mask();
    *output.sharedMask = hasOwnMask ? reshaped(call.name + "/mask", {{result.mask()}, input}, unfoldSteps).id
                                    : maskAfterSteps(nodes_, wrapper, input.mask());
    return {output};
  }

  // The sequences with the mask that counts, and the initial states.
  std::pair<Flow, Flows> recurrentInputsOf(const Layer& layer, const Call& call) const {
    const Flows inputs = flowsIn(call, "x");
    if (inputs.empty()) invalid("the layer ", layer.name, " has no input");
    const Flows states = inputs.size() > 1 ? Flows(inputs.begin() + 1, inputs.end()) : flowsIn(call, "initial_state");
    Flow sequences = inputs[0];
    if (const Flows given = flowsIn(call, "mask"); !given.empty())
      sequences.sharedMask = std::make_shared<TensorId>(given[0].id);
    else if (version_.isAtLeast(3) && !states.empty())  // Keras 3 finds the mask only of a call's one tensor
      sequences.sharedMask = std::make_shared<TensorId>(absent);
    return {sequences, states};
  }

  Flows listStackedCells(const Layer& stack, const Call& call) {
    auto [sequences, states] = recurrentInputsOf(stack, call);
    Flows output;
    Flows lastStates;
    auto next = states.begin();
    for (const Layer& cell : stack.layers) {
      const auto end = next + std::min<ptrdiff_t>(states.end() - next, static_cast<ptrdiff_t>(stateCountOf(cell)));
      const std::string name = cell.feedsCell ? text(call.name, "/", cell.name) : call.name;
      Call part = callOn(name, joined(Flows{sequences}, Flows(next, end)), contextOf(call));
      part.outputCount = resultCountOf(cell);
      const Flows results = list(cell, std::move(part));
      output = {results[0]};
      sequences.id = results[0].id;
      lastStates.insert(lastStates.end(), results.begin() + 1, results.end());
      next = end;
    }
    return joined(output, lastStates);
  }

  Flows listBidirectional(const Layer& wrapper, const Call& call) {
    const auto [sequences, states] = recurrentInputsOf(wrapper, call);
    const auto middle = states.begin() + std::ssize(states) / 2;

    Flows halves;
    Flows lastStates;
    for (const Layer& half : wrapper.layers) {
      const bool isForward = halves.empty();
      const Flows own = isForward ? Flows(states.begin(), middle) : Flows(middle, states.end());
      Call part =
          callOn(call.name + (isForward ? "/forward" : "/backward"), joined(Flows{sequences}, own), contextOf(call));
      part.outputCount = resultCountOf(half);
      const Flows results = list(half, std::move(part));
      if (results.empty()) invalid("the layer ", wrapper.name, " has no result");
      halves.push_back(results[0]);
      lastStates.insert(lastStates.end(), results.begin() + 1, results.end());
    }
    if (!wrapper.find("merge_mode")) return joined(halves, lastStates);
    Call merging = callOn(call.name, halves, {parseSetting(*wrapper.find("merge_mode"))});
    Flow merged = nodes_.addNode(wrapper, wrapper.op, std::move(merging), mergeDirections)[0];
    *merged.sharedMask = halves[0].mask();
    merged.half = halves[0].half;
    return joined(Flows{merged}, lastStates);
  }

  Flows listPlain(const Layer& layer, Call call) {
    if (!layer.row) return listUnknown(layer, call);
    if (layer.row->masks == MaskRule::Recurrent && !flowsIn(call, "initial_state").empty()) {
      const Flow sequences = recurrentInputsOf(layer, call).first;
      *std::ranges::find(call.flows, sequences.id, &Flow::id) = sequences;
    }
    Arguments settings = settingsOf(layer);
    nameArguments(settings, layer.row->parameters);
    call.arguments = joined(std::move(call.arguments), settings);
    const size_t firstState = listing_->states.size();
    if (layer.flag("stateful")) addStates(layer, call);

    Flows results = nodes_.addNode(layer, layer.op, call, layer.row->read);
    for (size_t i = firstState; i < listing_->states.size(); ++i)
      listing_->states[i].after = results[1 + i - firstState].id;
    if (listing_->states.size() > firstState) results.resize(resultCountOf(layer));
    const Flows inputs = flowsIn(call, "x");
    for (Flow& result : results) result.half = halfTypeOf(layer, inputs);
    passMask(nodes_, layer, call, results[0]);
    return results;
  }

  static std::optional<DType> halfTypeOf(const Layer& layer, const Flows& inputs) {
    if (layer.kind == Layer::Operation)
      return inputs.empty() || hasWord("tf.cast ops.Cast", layer.op) ? std::nullopt : inputs[0].half;
    const std::string policy = layer.policy();
    if (!policy.ends_with("float16")) return std::nullopt;
    return policy.ends_with("bfloat16") ? DType::BFloat16 : DType::Float16;
  }

  // A stateful layer starts each run where the last one ended. Its batch is the model's, which Keras requires be fixed.
  void addStates(const Layer& layer, Call& call) {
    if (listing_->inputs.empty()) return;
    const std::optional<Type> input = listing_->tensors[listing_->inputs[0].tensor].declared;
    const Json* units = layer.find("units");
    const bool isFirstCall = std::ranges::count(statefulLayers_, &layer) == 0;
    if (!isFirstCall || !units || call.flows.size() != 1 || !input || !input->isRanked() || input->rank() == 0 ||
        !input->dim(0).isStatic())
      return;
    statefulLayers_.push_back(&layer);
    const Ints shape{input->dim(0).value(), std::clamp<int64_t>(units->integer(), 0, INT32_MAX)};
    Argument states{.kind = Argument::List, .name = "kept_state"};
    for (size_t i = 0; i < stateCountOf(layer); ++i) {
      const TensorId before = nodes_.addTensor(text(call.name, i == 0 ? "/h" : "/c"));
      listing_->states.push_back(
          {listing_->tensors[before].name, before, absent, Constant::splat(Tensor::zeros(DType::Float32, {}), shape)});
      states.items.push_back(tensorArgument(call.flows.size()));
      call.flows.push_back({before});
    }
    call.arguments.push_back(states);
    call.outputCount = 1 + states.items.size();
  }

  // With a mask on its result, for the case that it is bypassed.
  Flows listUnknown(const Layer& layer, const Call& call) {
    const auto refuse = +[](const Reading& n) -> Values { refuseUnknown(n.layer); };
    Flows results = nodes_.addNode(layer, layer.op, call, refuse);
    if (!call.flows.empty()) *results[0].sharedMask = call.flows[0].mask();
    // For a model that is cut to start with the tokens.
    if (layer.says("output_mode", "int")) listing_->tensors[results[0].id].declared = Type::unranked(DType::Int64);
    return results;
  }

  const Version& version_;
  std::shared_ptr<Listing> listing_ = std::make_shared<Listing>();
  NodeAdder nodes_;
  std::vector<const Layer*> statefulLayers_;
  int64_t callCount_ = 0;
};

}  // namespace

std::shared_ptr<Listing> listModel(const std::shared_ptr<const ParsedModel>& saved) {
  return Lister(saved).list(saved->model);
}

}  // namespace ferry::keras
