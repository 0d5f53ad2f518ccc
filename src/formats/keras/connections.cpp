#include "formats/keras/connections.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/error.h"
#include "base/unique_names.h"

namespace ferry::keras {
namespace {

using CallKey = std::pair<std::string, int64_t>;
using References = std::vector<TensorReference*>;

constexpr int64_t mostOutputs = 4096;  // of one call

std::vector<TensorReference> referencesIn(const Json& ends) {
  std::vector<TensorReference> references;
  Argument parsed = parseEnds(ends);
  for (const Argument* tensor : parsed.tensors()) references.push_back(tensor->reference);
  return references;
}

References referencesOf(WiredCall& call) {
  References references;
  for (Argument& argument : call.arguments)
    for (Argument* tensor : argument.tensors()) references.push_back(&tensor->reference);
  return references;
}

// A nested model may count its own construction as a call. In Keras 2 that depends on how it was built, but every call
// in a config is used, so the lowest number is the first. Keras 3 counts it only among the outputs.
void countCallsFromZero(const Layer& model, const References& inner, const References& outputs,
                        const Version& version) {
  std::map<std::string, int64_t> firstCalls;
  for (const Layer& layer : model.layers)
    if (version.isAtLeast(3) ? layer.kind == Layer::Functional : layer.isModel()) firstCalls[layer.name] = 1;
  const References shifted = version.isAtLeast(3) ? outputs : joined(inner, outputs);
  for (const TensorReference* tensor : shifted)
    if (tensor->call == 0) firstCalls.erase(tensor->layer);
  for (TensorReference* tensor : shifted) tensor->call -= firstCalls.contains(tensor->layer) ? 1 : 0;
}

// As near to the config's order as can be, since Keras runs them in that.
std::vector<WiredCall> inRunningOrder(std::vector<WiredCall> calls, const std::map<CallKey, size_t>& indices) {
  std::vector<size_t> waitCounts(calls.size());
  std::vector<std::vector<size_t>> users(calls.size());
  std::set<size_t> ready;
  for (size_t i = 0; i < calls.size(); ++i) {
    for (const TensorReference* tensor : referencesOf(calls[i]))
      if (const auto source = indices.find({tensor->layer, tensor->call}); source != indices.end()) {
        users[source->second].push_back(i);
        ++waitCounts[i];
      }
    if (waitCounts[i] == 0) ready.insert(i);
  }
  std::vector<WiredCall> ordered;
  while (!ready.empty()) {
    const size_t next = ready.extract(ready.begin()).value();
    ordered.push_back(std::move(calls[next]));
    for (const size_t user : users[next])
      if (--waitCounts[user] == 0) ready.insert(user);
  }
  if (ordered.size() != calls.size()) invalid("some of its layers depend on their own results");
  return ordered;
}

// Those of a dictionary are its keys, and the others are their layers'.
void addEndNames(const Argument& ends, const std::string& key, std::vector<std::string>& names) {
  if (ends.kind == Argument::Tensor) names.push_back(key.empty() ? ends.reference.layer : key);
  if (ends.kind != Argument::List) return;
  for (const Argument& item : ends.items) addEndNames(item, item.name.empty() ? key : item.name, names);
}

std::vector<std::string> withoutRepeats(std::vector<std::string> names) {
  UniqueNames unique;
  for (std::string& name : names) name = unique.claim(name.empty() ? "output" : name);
  return names;
}

std::vector<std::string> endNames(const Json& ends) {
  std::vector<std::string> names;
  addEndNames(parseEnds(ends), "", names);
  return withoutRepeats(names);
}

const Json* declaredShapeOf(const Layer& layer) {
  return layer.find("batch_shape") ? layer.find("batch_shape") : layer.find("batch_input_shape");
}

Type inputType(const Layer& layer, const Json* sizes, const Dim& batch) {
  if (layer.flag("ragged") || layer.flag("sparse")) unsupported("the input ", layer.name, " is ragged or sparse");
  const DType fallback = layer.kind == Layer::Input && layer.policy() == "string" ? DType::Other : DType::Float32;
  const DType dtype = dtypeNamed(layer.policy()).value_or(fallback);
  const Argument list = sizes ? parseSetting(*sizes) : Argument();
  if (list.kind != Argument::List) return Type::unranked(dtype);
  Shape shape;
  for (const Argument& size : list.items) {
    if (size.kind != Argument::Literal)
      shape.push_back(shape.empty() ? batch : Dim::symbol());
    else if (size.json->integer() < 0 || size.json->integer() > INT32_MAX)
      invalid("the input ", layer.name, " has the size ", size.json->raw);
    else
      shape.emplace_back(size.json->integer());
  }
  return {dtype, shape};
}

std::vector<ModelInput> sequentialInputs(const Layer& model, const Dim& batch) {
  if (model.layers.empty()) invalid("the model ", model.name, " has no layers");
  const Layer& first = model.layers[0];
  const Json* sizes = declaredShapeOf(first);
  if (first.kind == Layer::Input) return {{first.name, inputType(first, sizes, batch)}};
  if (first.isModel())
    if (std::vector<ModelInput> inner = inputsOf(first); inner.size() != 1 || inner[0].type.isRanked()) return inner;
  if (!sizes) sizes = model.find("build_input_shape");
  if (const Json* built = model.entry->find("build_config"); built && !sizes) sizes = built->find("input_shape");
  return {{first.name + "_input", inputType(first, sizes, batch)}};
}

}  // namespace

Connections connectionsOf(const Layer& model, const Version& version) {
  const Json& config = *model.configs[0];
  Connections connections{referencesIn(config["input_layers"]), {}, referencesIn(config["output_layers"])};
  std::vector<WiredCall> calls;
  std::map<CallKey, size_t> indices;
  for (const Layer& layer : model.layers) {
    const Json* nodes = layer.kind == Layer::Input ? nullptr : layer.entry->find("inbound_nodes");
    for (int64_t number = 0; nodes && number < std::ssize(nodes->items); ++number) {
      if (!indices.emplace(CallKey(layer.name, number), calls.size()).second)
        invalid("it has two layers named ", layer.name);
      calls.push_back({&layer, number, parseCall(nodes->items[number])});
    }
  }

  References inner;
  References outputs;
  for (WiredCall& call : calls) inner = joined(std::move(inner), referencesOf(call));
  for (TensorReference& tensor : connections.outputs) outputs.push_back(&tensor);
  for (const TensorReference* tensor : joined(inner, outputs))
    if (tensor->call < 0 || tensor->output < 0 || tensor->output >= mostOutputs)
      invalid("it refers to result ", tensor->output, " of call ", tensor->call, " of ", tensor->layer);
  countCallsFromZero(model, inner, outputs, version);
  for (const TensorReference* tensor : joined(inner, outputs))
    if (const auto source = indices.find({tensor->layer, tensor->call}); source != indices.end()) {
      size_t& count = calls[source->second].outputCount;
      count = std::max(count, static_cast<size_t>(tensor->output) + 1);
    }
  connections.calls = inRunningOrder(std::move(calls), indices);
  return connections;
}

std::vector<ModelInput> inputsOf(const Layer& model) {
  const Dim batch = Dim::symbol("batch");
  if (model.kind == Layer::Sequential) return sequentialInputs(model, batch);
  const Json& ends = (*model.configs[0])["input_layers"];
  const std::vector<std::string> names = endNames(ends);
  const std::vector<TensorReference> references = referencesIn(ends);
  std::vector<ModelInput> inputs;
  for (const std::string& name : names) {
    const auto layer = std::ranges::find(model.layers, references[inputs.size()].layer, &Layer::name);
    if (layer == model.layers.end()) invalid("it has no layer for its input ", name);
    inputs.push_back({name, inputType(*layer, declaredShapeOf(*layer), batch)});
  }
  return inputs;
}

std::vector<std::string> outputNamesOf(const Layer& model, size_t count) {
  if (model.kind == Layer::Sequential) return withoutRepeats(std::vector(count, model.layers.back().name));
  std::vector<std::string> names = endNames((*model.configs[0])["output_layers"]);
  if (names.size() != count) invalid("its output_layers are not tensors");
  return names;
}

}  // namespace ferry::keras
