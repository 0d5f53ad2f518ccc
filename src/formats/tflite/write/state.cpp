#include "formats/tflite/write/state.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "formats/tflite/write/spelling.h"
#include "ops/streaming.h"

namespace ferry::tflite {
namespace {

using enum Code;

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

TensorIndex handleOf(SubgraphWriter& out, const std::string& name) {
  const TensorIndex handle = out.temporary(Type(DType::Other, {}), {.type = TensorType::RESOURCE}, name + "/handle");
  out.add(VAR_HANDLE, {}, {handle}, schema::CreateVarHandleOptionsDirect(out.builder, "", name.c_str()));
  return handle;
}

// An operator may write to a variable too, which is how a state starts afresh at each run.
TensorIndex variableFor(SubgraphWriter& out, const Node& layer, size_t slot) {
  const Value* before = layer.input(slot);
  if (const Constant* start = before->constant()) {
    const TensorIndex variable = out.temporary(before->type(), {.isVariable = true});
    out.add(FILL, {out.ints(start->shape()), out.constant(start->viewed({}, {}))}, {variable});
    return variable;
  }
  if (!out.isBound(layer.output(slot)) || out.tensorOf(layer.output(slot)) != out.tensorOf(before))
    unsupported("its state does not go from one run to the next unchanged; add ", option("state", "expose"));
  return out.tensorOf(before);
}

bool isPlainInt8(const Value* value) { return value->dtype() == DType::Int8 && value->element().isPerTensor(); }

Choice chooseLstm(const Node& node) {
  const FusedLstm& op = *node.as<FusedLstm>();
  const Value* weights = op.weightsAmong(node.inputs())[FusedLstm::InputWeights + 1];
  if (!op.squashes && !fusedActivationOf(op.range)) return lacks(Limit::Op, "LSTM with this activation");
  const bool isInteger = node.input()->isQuantized();
  const bool hasIntegerOperands = op.intermediates.back().isQuantized() && node.input(2)->dtype() == DType::Int16;
  if ((isInteger && !hasIntegerOperands) || (weights->isQuantized() && !isPlainInt8(weights)))
    return lacks(Limit::Quantization, "LSTM for these quantized types");
  return UNIDIRECTIONAL_SEQUENCE_LSTM;
}

void emitLstm(SubgraphWriter& out, Code code, const Node& node) {
  const FusedLstm& op = *node.as<FusedLstm>();
  const Values weights = op.weightsAmong(node.inputs());
  OperandList inputs(lstmInputOf(FusedLstm::SlotCount), TensorIndex::Absent);
  inputs[0] = node.input();
  for (size_t slot = 0; slot < weights.size(); ++slot) inputs[lstmInputOf(slot)] = weights[slot];
  for (const size_t state : {0, 1}) inputs[lstmHiddenInput + state] = variableFor(out, node, state + 1);

  const auto clipOf = [](double bound) { return bound == Clamp::unbounded ? 0 : static_cast<float>(bound); };
  const bool isDiagonal = weights[FusedLstm::RecurrentWeights + 1]->rank() == 1;
  const bool isAsymmetric = out.quantizesAsymmetrically(node.input(), weights[FusedLstm::InputWeights + 1]);
  Options options(schema::CreateUnidirectionalSequenceLSTMOptions(
                      out.builder, op.squashes ? schema::Activation::TANH : *fusedActivationOf(op.range),
                      clipOf(op.cellClip), clipOf(op.projectionClip), op.timeMajor, isAsymmetric, isDiagonal),
                  std::max(versionIf(isDiagonal, 4), versionIf(isAsymmetric, 3)));
  if (node.input()->isQuantized())
    for (const Element& element : op.intermediates) options.intermediates.emplace_back(out.temporary({element, {0}}));
  out.add(code, inputs, {node.output()}, options);
}

Choice chooseSvdf(const Node& node) {
  const bool isInteger = node.input()->isQuantized();
  if (isInteger ? isPlainInt8(node.input(2)) && node.output()->isQuantized()
                : node.input(2)->dtype() == node.input(3)->dtype())
    return SVDF;
  return lacks(Limit::Quantization, "SVDF for these quantized types");
}

void emitSvdf(SubgraphWriter& out, Code code, const Node& node) {
  // The integer kernel applies no activation, but insists on being told of a RELU.
  const auto activation = node.input()->isQuantized() ? schema::Activation::RELU : schema::Activation::NONE;
  const bool isAsymmetric = out.quantizesAsymmetrically(node.input(), node.input(2));
  const Value* bias = node.inputs().size() > 4 ? node.input(4) : nullptr;
  out.add(code, {node.input(), node.input(2), node.input(3), bias, variableFor(out, node, 1)}, {node.output()},
          {schema::CreateSVDFOptions(out.builder, narrow(node.as<Svdf>()->rank), activation, isAsymmetric),
           versionIf(isAsymmetric, 4)});
}

constexpr auto spellings = std::to_array<Spelling>({
    {&kindOf<FusedLstm>, chooseLstm, emitLstm},
    {&kindOf<Svdf>, chooseSvdf, emitSvdf},
});

}  // namespace

std::span<const Spelling> streamingSpellings() { return spellings; }

bool canHoldStates(const Node& node, bool modelKeepsState) {
  for (size_t slot = 1; isFusedLayer(&node) && slot < node.outputs().size(); ++slot) {
    const Value* before = node.input(slot);
    const Value* after = node.output(slot);
    const bool startsAfresh = before->constant() && before->constant()->uniformValue() && after->uses().empty();
    const bool isKept = modelKeepsState && before->isInput() && before->uses().size() == 1 && after->isOutput() &&
                        after->uses().size() == 1;
    if (!startsAfresh && !isKept) return false;
  }
  return true;
}

StateWriter::StateWriter(const Model& model) {
  for (const Signature& signature : model.signatures)
    for (size_t i = 0; i < signature.states.size(); ++i)
      if (!isUpdatedInPlace(signature, i)) resources_.emplace(signature.states[i].name, &signature.states[i]);
}

int32_t StateWriter::writeInitialiser(FileWriter& file) const {
  Graph empty;
  SubgraphWriter out(file, empty);
  for (const auto& [name, state] : resources_)
    out.add(ASSIGN_VARIABLE, {handleOf(out, name), out.constant(state->initial, name)}, OperandList());
  return out.finish({}, {}, "initialiser");
}

void StateWriter::read(SubgraphWriter& out, const Signature& signature) {
  handles_.clear();
  if (!resources_.empty()) {
    if (!initialiser_) initialiser_ = writeInitialiser(out.file);
    out.add(CALL_ONCE, {}, {}, schema::CreateCallOnceOptions(out.builder, *initialiser_));
  }
  for (size_t i = 0; i < signature.states.size(); ++i) {
    const std::string& name = signature.states[i].name;
    const Value* before = valueBefore(signature, i);
    if (isUpdatedInPlace(signature, i)) {
      out.bind(before, out.temporary(before->type(), {.isVariable = true}, name));
      out.bind(valueAfter(signature, i), out.tensorOf(before));
    } else {
      out.add(READ_VARIABLE, {handles_[i] = handleOf(out, name)}, OperandList{before});
    }
  }
}

void StateWriter::assign(SubgraphWriter& out, const Signature& signature) {
  for (const auto& [state, handle] : handles_)
    out.add(ASSIGN_VARIABLE, {handle, valueAfter(signature, state)}, OperandList());
}

}  // namespace ferry::tflite
