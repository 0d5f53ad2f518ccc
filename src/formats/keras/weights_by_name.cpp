// See hdf5_format.py in tf.keras for the order of a group's weights.
#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/words.h"
#include "formats/keras/weights.h"

namespace ferry::keras {
namespace {

using Weights = std::vector<Weight*>;

struct NamedWeight {
  std::string name;
  Constant value;
};

// Matches names such as "model/dense/kernel:0" and "bidirectional/forward_lstm/lstm_cell/bias" to layers.
class NameMatcher {
 public:
  explicit NameMatcher(const std::vector<NamedWeight>& weights) : weights_(weights) {
    for (size_t i = 0; i < weights.size(); ++i) {
      paths_.push_back("/" + weights[i].name.substr(0, weights[i].name.rfind(':')));
      const std::vector<std::string> parts = splitAt('/', paths_[i]);
      for (const std::string& part : std::set(parts.begin(), parts.end())) byPart_.emplace(part, i);
    }
  }

  // A wrapped layer's weights may go by the wrapper's name. Says whether all were found.
  bool bind(Layer& layer, const Layer* wrapper = nullptr) const {
    bool isComplete = true;
    for (Layer& inner : layer.layers) isComplete &= bind(inner, layer.isModel() ? nullptr : &layer);
    for (auto& [row, value] : layer.weights) {
      value = wrapper ? find(wrapper->name, layer.side, *row) : std::nullopt;
      if (!value) value = find(layer.name, layer.side, *row);
      // Keras 3's name for it.
      if (!value && layer.op.starts_with("Depthwise") && row->name != "bias")
        value = find(layer.name, layer.side, {"kernel"});
      isComplete &= value.has_value();
    }
    return isComplete;
  }

 private:
  static std::string_view scopeOf(std::string_view owner) {
    if (owner == "output_dense") return "attention_output";
    return owner.ends_with("_dense") ? owner.substr(0, owner.find('_')) : "";
  }

  std::optional<Constant> find(const std::string& layer, Layer::Side side, const WeightRow& row) const {
    const std::string_view scope = scopeOf(row.owner);
    const std::string ending = text(scope.empty() ? "" : "/", scope, "/", row.name);
    const std::string folder = text("/", layer, "/");
    const char* half = side == Layer::Side::Forward ? "/forward_" : side == Layer::Side::Backward ? "/backward_" : "";
    std::vector<size_t> found;
    for (auto [entry, end] = byPart_.equal_range(layer.substr(0, layer.find('/'))); entry != end; ++entry) {
      const std::string& path = paths_[entry->second];
      if (path.ends_with(ending) && path.contains(folder) && path.contains(half)) found.push_back(entry->second);
    }
    // A name may be a part of others, as "Conv" is of "block/Conv".
    if (found.size() > 1) std::erase_if(found, [&](size_t i) { return paths_[i] != text("/", layer, ending); });
    return found.size() == 1 ? std::optional(weights_[found[0]].value) : std::nullopt;
  }

  const std::vector<NamedWeight>& weights_;
  std::vector<std::string> paths_;
  std::multimap<std::string, size_t> byPart_;
};

struct Ordered {
  Weights trainable;
  Weights fixed;
  Weights all;  // layer by layer
};

Ordered orderedWeights(Layer& layer, const Version& version) {
  Ordered order;
  for (Weight& weight : layer.weights) {
    (weight.row->isTrainable ? order.trainable : order.fixed).push_back(&weight);
    order.all.push_back(&weight);
  }
  for (Layer& inner : layer.layers) {
    const Ordered part = orderedWeights(inner, version);
    order = {joined(std::move(order.trainable), part.trainable), joined(std::move(order.fixed), part.fixed),
             joined(std::move(order.all), part.all)};
  }
  if (layer.flag("trainable", true)) return order;
  return {{}, version.isAtLeast(3) ? order.all : joined(order.trainable, order.fixed), order.all};
}

// Long lists are split over several attributes.
std::vector<std::string> namesIn(const hdf5::Object& group, std::string_view attribute) {
  std::vector<std::string> names = group.texts(attribute);
  for (int part = 0; group.hasAttribute(text(attribute, part)); ++part)
    names = joined(std::move(names), group.texts(text(attribute, part)));
  return names;
}

hdf5::Object member(const hdf5::Object& group, const std::string& path) {
  const std::optional<hdf5::Object> found = group.find(path);
  if (!found) invalid("its weights lack ", path);
  return *found;
}

// A nested model's order depends on which layers were frozen, of which old configs say too little. So names come first.
void bindGroup(Layer& layer, const hdf5::Object& group, const Version& version) {
  std::vector<NamedWeight> stored;
  for (const std::string& name : namesIn(group, "weight_names"))
    stored.push_back({name, member(group, name).constant()});
  if (!layer.layers.empty() && NameMatcher(stored).bind(layer)) return;
  const Ordered order = orderedWeights(layer, version);
  const Weights wanted = joined(order.trainable, order.fixed);
  for (size_t i = 0; i < wanted.size(); ++i)
    wanted[i]->value = wanted.size() == stored.size() ? std::optional(stored[i].value) : std::nullopt;
}

}  // namespace

bool hasLayerGroups(const hdf5::Object& group) {
  return group.hasAttribute("layer_names") || group.hasAttribute("layer_names0");
}

void bindFromLayerGroups(Layer& model, const hdf5::Object& group, const Version& version) {
  std::vector<std::string> stored = namesIn(group, "layer_names");
  std::erase_if(stored, [&](const std::string& name) { return namesIn(member(group, name), "weight_names").empty(); });
  std::set<std::string> strangers(stored.begin(), stored.end());
  for (const Layer& layer : model.layers) strangers.erase(layer.name);
  std::vector<Layer*> layers;
  for (Layer& layer : model.layers)
    if (layer.hasWeights()) layers.push_back(&layer);

  // Weights from another build of the model have other names, and Keras takes them in order.
  if (!strangers.empty() && layers.size() != stored.size())
    invalid("it has ", layers.size(), " layers with weights, but the weights are those of ", stored.size());
  for (size_t i = 0; i < layers.size(); ++i)
    if (const std::optional<hdf5::Object> own = group.find(strangers.empty() ? layers[i]->name : stored[i]))
      bindGroup(*layers[i], *own, version);
}

void bindByName(Layer& model, const std::map<std::string, Constant>& weights) {
  std::vector<NamedWeight> stored;
  for (const auto& [name, value] : weights) stored.push_back({name, value});
  NameMatcher(stored).bind(model);
}

}  // namespace ferry::keras
