#include "formats/tflite/write/state.h"

#include <algorithm>

#include "ops/streaming.h"

namespace ferry::tflite {
namespace {

bool isFusedLayer(const Node* node) { return node && (node->is<FusedLstm>() || node->is<Svdf>()); }

Value* valueBefore(const Signature& signature, size_t state) {
  return signature.graph->inputs()[signature.inputNames.size() + state];
}

Value* valueAfter(const Signature& signature, size_t state) {
  return signature.graph->outputs()[signature.outputNames.size() + state];
}

bool isUpdatedInPlace(const Signature& signature, size_t state) {
  const Value* before = valueBefore(signature, state);
  if (before->uses().size() != 1) return false;
  const auto [layer, slot] = before->uses()[0];
  return isFusedLayer(layer) && slot > 0 && slot < layer->outputs().size() &&
         layer->output(slot) == valueAfter(signature, state) && signature.states[state].initial.uniformValue() == 0.0;
}

Term* variableOf(Term* term) {
  term->attributes = {{"is_variable", true}};
  return term;
}

Term* handleOf(Speller& out, const std::string& name) {
  Term* handle = out.call(Type(DType::Other, {}), "VAR_HANDLE", {}, {{"container", ""}, {"shared_name", name}});
  handle->attributes = {{"type", TensorType::RESOURCE}};
  handle->name = name + "/handle";
  return handle;
}

void assign(Speller& out, Term* handle, Term* content) {
  out.add({}, "ASSIGN_VARIABLE", {handle, content}).hasEffect = true;
}

void initialiseResources(Speller& out, const Model& model) {
  std::map<std::string, Constant> resources;
  for (const Signature& signature : model.signatures)
    for (size_t i = 0; i < signature.states.size(); ++i)
      if (!isUpdatedInPlace(signature, i)) resources.emplace(signature.states[i].name, signature.states[i].initial);
  if (resources.empty()) return;
  Call& once = out.add({}, "CALL_ONCE", {});
  once.hasEffect = true;
  once.blocks.push_back(out.block(Terms(), [&](Speller& inner) {
    for (const auto& [name, initial] : resources) assign(inner, handleOf(inner, name), inner.constant(initial, name));
    return Terms();
  }));
}

// The variable that holds one of a fused layer's states. Null unless that starts afresh at each run and is not read
// back, or is one of the model's states and nothing else touches it.
Term* stateOf(Speller& out, const Node& layer, size_t slot) {
  const Value* before = layer.input(slot);
  const Value* after = layer.output(slot);
  // An operator may write to a variable too.
  if (const Constant* start = before->constant(); start && start->uniformValue() && after->uses().empty())
    return variableOf(
        out.call(before->type(), "FILL", {out.ints(start->shape()), out.constant(start->viewed({}, {}))}));
  const OriginalModel* original = originalOf(out.source());
  const bool isKept = original && original->keepsState && before->isInput() && before->uses().size() == 1 &&
                      after->isOutput() && after->uses().size() == 1;
  return isKept ? out.of(before) : nullptr;
}

Refusal lacksOpenState() { return lacks(Limit::Op, "fused layer whose state is an input or output"); }

bool isPlainInt8(const Value* value) { return value->dtype() == DType::Int8 && value->element().isPerTensor(); }

Spelled lstm(Speller& out, const Node& node) {
  const FusedLstm& op = *node.as<FusedLstm>();
  const Terms states{stateOf(out, node, 1), stateOf(out, node, 2)};
  if (!states[0] || !states[1]) return lacksOpenState();
  const std::optional<schema::Activation> activation =
      op.squashes ? schema::Activation::TANH : fusedActivationOf(op.range);
  if (!activation) return lacks(Limit::Op, "LSTM with this activation");
  const Values weights = op.weightsAmong(node.inputs());
  const Value* forgetWeights = weights[FusedLstm::InputWeights + 1];
  const bool hasIntegerOperands = op.intermediates.back().isQuantized() && node.input(2)->dtype() == DType::Int16;
  if ((node.input()->isQuantized() && !hasIntegerOperands) ||
      (forgetWeights->isQuantized() && !isPlainInt8(forgetWeights)))
    return lacks(Limit::Quantization, "LSTM for these quantized types");

  Terms inputs(lstmInputOf(FusedLstm::SlotCount));
  inputs[0] = out.input();
  for (size_t slot = 0; slot < weights.size(); ++slot) inputs[lstmInputOf(slot)] = out.of(weights[slot]);
  std::ranges::copy(states, inputs.begin() + lstmHiddenInput);
  const auto clipOf = [](double bound) { return bound == Clamp::unbounded ? 0 : bound; };
  Call& call = out.add({node.output()->type()}, "UNIDIRECTIONAL_SEQUENCE_LSTM", inputs,
                       {{"fused_activation_function", *activation},
                        {"cell_clip", clipOf(op.cellClip)},
                        {"proj_clip", clipOf(op.projectionClip)},
                        {"time_major", op.timeMajor},
                        inputQuantization(out, node.input(), forgetWeights),
                        {"diagonal_recurrent_tensors", weights[FusedLstm::RecurrentWeights + 1]->rank() == 1}});
  call.hasEffect = true;
  return joined(call.outputs, states);
}

Spelled svdf(Speller& out, const Node& node) {
  Term* memory = stateOf(out, node, 1);
  if (!memory) return lacksOpenState();
  const bool isInteger = node.input()->isQuantized();
  if (isInteger ? !isPlainInt8(node.input(2)) || !node.output()->isQuantized()
                : node.input(2)->dtype() != node.input(3)->dtype())
    return lacks(Limit::Quantization, "SVDF for these quantized types");
  // The integer kernel applies no activation, but insists on being told of a RELU.
  Call& call = out.add({node.output()->type()}, "SVDF", {out.input(), out.input(2), out.input(3), out.input(4), memory},
                       {{"rank", node.as<Svdf>()->rank},
                        {"fused_activation_function", isInteger ? schema::Activation::RELU : schema::Activation::NONE},
                        inputQuantization(out, node.input(), node.input(2))});
  call.hasEffect = true;
  return Terms{&call.output(), memory};
}

}  // namespace

std::vector<Spelling> streamingSpellings() { return {{&kindOf<FusedLstm>, lstm}, {&kindOf<Svdf>, svdf}}; }

Terms runWithStates(Speller& out, const Model& model, const Signature& signature, Terms inputs) {
  initialiseResources(out, model);
  Terms handles;
  for (const State& state : signature.states) {
    const Type& type = valueBefore(signature, handles.size())->type();
    Term* handle =
        handles.emplace_back(isUpdatedInPlace(signature, handles.size()) ? nullptr : handleOf(out, state.name));
    inputs.push_back(handle ? out.call(type, "READ_VARIABLE", {handle}) : variableOf(out.variables({type})[0]));
    inputs.back()->name = state.name;
  }
  const Terms results = out.inlined(*signature.graph, inputs);
  for (size_t i = 0; i < handles.size(); ++i)
    if (handles[i]) assign(out, handles[i], results[signature.outputNames.size() + i]);
  return results;
}

}  // namespace ferry::tflite
