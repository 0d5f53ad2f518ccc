#include "formats/keras/layer.h"

#include <algorithm>

#include "base/error.h"
#include "base/words.h"
#include "formats/keras/layers/table.h"

namespace ferry::keras {
namespace {

// What some releases call a layer or an operation, and its name in the table.
constexpr std::pair<std::string_view, std::string_view> aliases[] = {
    {"GroupQueryAttention", "GroupedQueryAttention"},
    {"Custom>CustomScaleLayer", "CustomScaleLayer"},
    {"ops.Amax", "ops.Max"},
    {"ops.Amin", "ops.Min"},
    {"ops.Abs", "ops.Absolute"},
    {"tf.divide", "tf.truediv"},
    {"tf.floordiv", "tf.floor_div"},
};

std::string usualName(const std::string& name) {
  for (const auto& [alias, usual] : aliases)
    if (alias == name) return std::string(usual);
  return name;
}

// Names that people often give to classes of their own, each with a setting that the stock class always saves.
constexpr std::pair<std::string_view, std::string_view> hallmarks[] = {
    {"Attention AdditiveAttention", "use_scale"},
    {"MultiHeadAttention", "key_dim"},
    {"LayerNormalization GroupNormalization UnitNormalization Normalization Softmax", "axis"},
    {"LayerScale", "projection_dim"},
    {"StochasticDepth", "drop_path_rate"},
    {"MelSpectrogram", "sequence_stride"},
    {"AutoContrast", "value_range"},
};

bool lacksHallmark(const Json& entry) {
  return std::ranges::any_of(hallmarks, [&](const auto& hallmark) {
    return hasWord(hallmark.first, entry["class_name"].raw) &&
           !std::ranges::contains(entry["config"].items, hallmark.second, &Json::key);
  });
}

// A custom class may have the name of a stock one. Only archives say where a class is from.
bool isStock(const Json& entry) {
  const Json* module = entry.find("module");
  if (!module) return !lacksHallmark(entry);
  const std::string_view path = module->raw;
  return hasWord("keras tf_keras tensorflow", path.substr(0, path.find('.')));
}

// "compat.v1.nn.relu" is "tf.relu": releases differ in which of a function's names they save.
std::string functionName(std::string_view path) {
  if (path.starts_with("compat.v1.") && !path.contains("image.")) path.remove_prefix(std::size("compat.v1.") - 1);
  const size_t dot = path.find('.');
  if (dot != std::string_view::npos && hasWord("math nn linalg __operators__", path.substr(0, dot)))
    path.remove_prefix(dot + 1);
  return text("tf.", path);
}

// Empty for a layer that is not an operation.
std::string operationName(const Layer& layer, const Version& version) {
  const Json& config = *layer.configs[0];
  if (hasWord("TFOpLambda SlicingOpLambda", layer.className)) return usualName(functionName(config["function"].raw));
  if (layer.className == "InstanceMethod") return text("tf.", config["method_name"].raw);
  if (layer.className == "InstanceProperty") return text("tf.", config["attr_name"].raw);
  if (layer.className == "TensorFlowOpLayer") return layer.className;
  const Json* module = layer.entry->find("module");
  const std::string name = usualName("ops." + layer.className);
  if (module)
    return module->raw.starts_with("keras.src.ops") || module->raw.starts_with("keras.src.activations") ? name : "";
  // Without a module, an operation is known by lacking `trainable`. So do a few layers.
  return version.isAtLeast(3) && !config.find("trainable") && (findRow(name) || !findRow(layer.className)) ? name : "";
}

void parseLayers(Layer& model, const Json& entries, const Version& version) {
  for (const Json& entry : entries.items) model.layers.push_back(parseLayer(entry, version));
}

void setSide(Layer& half, Layer::Side side, bool isMirrored) {
  half.side = side;
  half.isMirrored = isMirrored;
  for (Layer& cell : half.layers) setSide(cell, side, isMirrored);
}

void parseHalves(Layer& wrapper, const Version& version) {
  const Json& config = *wrapper.configs[0];
  const Json* backward = config.find("backward_layer");
  Layer& forward = wrapper.layers.emplace_back(parseLayer(config["layer"], version));
  if (forward.kind != Layer::Plain && forward.kind != Layer::StackedCells)
    invalid("the Bidirectional ", wrapper.name, " wraps a ", forward.className);
  wrapper.layers.push_back(backward ? parseLayer(*backward, version) : Layer(forward));
  setSide(wrapper.layers[0], Layer::Side::Forward, false);
  setSide(wrapper.layers[1], Layer::Side::Backward, !backward);
}

// Settings that only bear on training, or that are read while the model is listed.
bool isHarmless(std::string_view setting) {
  return setting.ends_with("_initializer") || setting.ends_with("_regularizer") || setting.ends_with("_constraint") ||
         hasWord(
             "name trainable autocast dynamic batch_input_shape input_dtype input_length seed rng_type dropout "
             "recurrent_dropout use_bias lora_rank lora_alpha cell function method_name attr_name node_def",
             setting);
}

void takeRow(Layer& layer, const Json& entry) {
  layer.row = layer.kind == Layer::Operation || isStock(entry) ? findRow(layer.op) : nullptr;
  if (!layer.row) return;
  for (const WeightRow& weight : layer.row->weights)
    if (!weight.isPresent || weight.isPresent(layer)) layer.weights.push_back({&weight});
}

// RNN(LSTMCell(...)) is LSTM(...).
void adoptCell(Layer& layer, const Json& cell) {
  layer.op = cell["class_name"].string();
  if (!hasWord("LSTMCell GRUCell SimpleRNNCell", layer.op)) return;
  layer.op.erase(layer.op.find("Cell"));
  layer.configs.push_back(&cell["config"]);
  takeRow(layer, cell);
}

// Each cell becomes a recurrent layer with the RNN's settings.
void adoptStackedCells(Layer& layer, const Json& cells) {
  layer.kind = Layer::StackedCells;
  for (const Json& cell : cells.items) {
    Layer& level = layer.layers.emplace_back(Layer{.className = cell["class_name"].string(),
                                                   .name = cell["config"]["name"].string(),
                                                   .configs = layer.configs,
                                                   .entry = &cell,
                                                   .feedsCell = &cell != &cells.items.back()});
    adoptCell(level, cell);
  }
}

void parseRecurrent(Layer& layer, const Json& cell) {
  if (cell["class_name"].raw == "StackedRNNCells")
    adoptStackedCells(layer, cell["config"]["cells"]);
  else
    adoptCell(layer, cell);
}

void parsePlain(Layer& layer, const Version& version) {
  const std::string operation = operationName(layer, version);
  if (!operation.empty()) {
    layer.kind = Layer::Operation;
    layer.op = operation;
  }
  takeRow(layer, *layer.entry);
}

constexpr WeightRow powerIterationVector{.name = "vector_u", .isTrainable = false};

}  // namespace

const Json* Layer::find(std::string_view setting) const {
  for (const Json* config : configs)
    if (const Json* value = config->find(setting)) return value;
  return nullptr;
}

bool Layer::flag(std::string_view setting, bool fallback) const {
  const Json* value = find(setting);
  return value ? value->flag() || value->raw == "1" : fallback;
}

bool Layer::says(std::string_view setting, std::string_view value) const {
  return find(setting) && find(setting)->raw == value;
}

bool Layer::hasWeights() const { return !weights.empty() || std::ranges::any_of(layers, &Layer::hasWeights); }

std::string Layer::policy() const {
  const Json* dtype = find("dtype");
  if (!dtype) return "float32";
  if (dtype->kind == Json::String) return dtype->string();
  const Json* name = (*dtype)["config"].find("name");
  return (name ? *name : (*dtype)["class_name"]).string();
}

Layer parseLayer(const Json& entry, const Version& version) {
  const Json& config = entry["config"];
  Layer layer{.className = usualName(entry["class_name"].string()), .configs = {&config}, .entry = &entry};
  layer.op = layer.className;
  if (const Json* name = entry.find("name") ? entry.find("name") : config.find("name")) layer.name = name->string();

  if (layer.className == "InputLayer") {
    layer.kind = Layer::Input;
  } else if (hasWord("Sequential Pipeline", layer.className)) {
    layer.kind = Layer::Sequential;
    parseLayers(layer, config.kind == Json::Array ? config : config["layers"], version);
  } else if (hasWord("Functional Model", layer.className) && config.find("layers")) {
    layer.kind = Layer::Functional;
    parseLayers(layer, config["layers"], version);
  } else if (layer.className == "TimeDistributed") {
    layer.kind = Layer::TimeDistributed;
    layer.layers.push_back(parseLayer(config["layer"], version));
  } else if (layer.className == "Bidirectional") {
    layer.kind = Layer::Bidirectional;
    parseHalves(layer, version);
  } else if (layer.className == "SpectralNormalization") {
    layer.kind = Layer::Transparent;
    layer.layers.push_back(parseLayer(config["layer"], version));
    layer.weights.push_back({&powerIterationVector});
  } else if (layer.className == "RNN") {
    parseRecurrent(layer, config["cell"]);
  } else {
    parsePlain(layer, version);
  }
  return layer;
}

Arguments settingsOf(const Layer& layer) {
  Arguments settings;
  for (const Json* config : layer.configs)
    for (const Json& item : config->items) {
      // The dtype of a Keras 3 operation is its argument if it is a text. Any other is a policy.
      const bool isPolicy = item.key == "dtype" && !(layer.isKerasOp() && item.kind == Json::String);
      if (!item.isNull() && !isPolicy && !isHarmless(item.key)) settings.push_back(parseSetting(item));
    }
  return settings;
}

Layer parseModel(const Json& entry, const Version& version) {
  Layer model = parseLayer(entry, version);
  if (!model.isModel())
    unsupported("it is a ", model.className,
                ", whose structure is in Python code and not in the file; load it in Keras, and convert what "
                "model.export(\"saved_model\") writes");
  return model;
}

}  // namespace ferry::keras
