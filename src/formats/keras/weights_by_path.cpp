// See saving_lib.py in Keras: _walk_saveable and _save_container_state.
#include <algorithm>

#include "base/error.h"
#include "formats/keras/weights.h"

namespace ferry::keras {
namespace {

constexpr std::string_view oldestContainer = "_layer_checkpoint_dependencies";

// As Keras's to_snake_case: "Conv2DTranspose" is "conv2d_transpose", and "PReLU" is "p_re_lu".
std::string snakeCase(std::string_view name) {
  const auto isLower = [&](size_t i) { return i < name.size() && name[i] >= 'a' && name[i] <= 'z'; };
  std::string result;
  for (size_t i = 0; i < name.size(); ++i) {
    const bool isUpper = name[i] >= 'A' && name[i] <= 'Z';
    if (isUpper && i > 0 && (isLower(i - 1) || isLower(i + 1))) result += '_';
    result += isUpper ? static_cast<char>(name[i] - 'A' + 'a') : name[i];
  }
  return result == "group_query_attention" ? "grouped_query_attention" : result;
}

class Binder {
 public:
  explicit Binder(const std::vector<hdf5::Object>& shards) : shards_(shards) {
    for (const hdf5::Object& root : shards)
      for (const std::string& name : root.memberNames()) {
        if (name.starts_with(oldestContainer)) container_ = oldestContainer;
        if (name.contains('\\')) separator_ = "\\";
      }
  }

  void bind(Layer& layer, const std::string& path) {
    if (layer.isModel()) bindLayers(layer, inside(path, container_));
    if (layer.kind == Layer::TimeDistributed) bind(layer.layers[0], inside(path, "layer"));
    if (layer.kind == Layer::Bidirectional) {
      bind(layer.layers[0], inside(path, "forward_layer"));
      bind(layer.layers[1], inside(path, "backward_layer"));
    }
    if (!layer.weights.empty()) bindOwn(layer, path);
  }

 private:
  std::string inside(const std::string& path, std::string_view part) const {
    return path.empty() ? text(part) : text(path, separator_, part);
  }

  void bindLayers(Layer& model, const std::string& path) {
    std::map<std::string, int> counts;
    for (Layer& layer : model.layers) {
      if (layer.kind == Layer::Operation) continue;
      const std::string name = snakeCase(layer.className);
      int& count = counts[name];
      bind(layer, inside(path, count == 0 ? name : text(name, "_", count)));
      // That container holds each layer with weights twice.
      count += container_ == oldestContainer && layer.hasWeights() ? 2 : 1;
    }
  }

  std::optional<Constant> variable(const std::string& path, int index) const {
    for (const hdf5::Object& root : shards_)
      if (const std::optional<hdf5::Object> dataset = root.find(text(path, "/vars/", index)))
        return dataset->constant();
    return std::nullopt;
  }

  void bindOwn(Layer& layer, const std::string& path) {
    std::map<std::string_view, int> counts;
    for (auto& [row, value] : layer.weights) {
      const int index = counts[row->owner]++;
      value = variable(row->owner.empty() ? path : inside(path, row->owner), index);
      // tf.keras has the inner layers of attention under private names.
      if (!value) value = variable(inside(path, text("_", row->owner)), index);
    }
    // A layer that several models share is saved once.
    const auto [first, end] = bound_.equal_range(layer.name);
    if (layer.weights[0].value)
      bound_.emplace(layer.name, &layer);
    else if (std::distance(first, end) == 1 && isSameLayer(*first->second, layer))
      layer.weights = first->second->weights;
  }

  static bool isSameLayer(const Layer& a, const Layer& b) { return a.op == b.op && a.side == b.side; }

  const std::vector<hdf5::Object>& shards_;
  std::string_view container_ = "layers";  // tf.keras 2.13 has another
  std::string_view separator_ = "/";       // tf.keras on Windows has another, which makes one name of a path
  std::multimap<std::string, const Layer*> bound_;
};

}  // namespace

void bindByPath(Layer& model, const std::vector<hdf5::Object>& shards) { Binder(shards).bind(model, ""); }

}  // namespace ferry::keras
