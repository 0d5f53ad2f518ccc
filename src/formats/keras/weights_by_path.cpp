// See saving_lib.py in Keras: _walk_saveable and _save_container_state.
#include <algorithm>

#include "base/error.h"
#include "base/words.h"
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
  return result;
}

class Binder {
 public:
  Binder(const std::vector<hdf5::Object>& shards, const OpenFile& openFile) : shards_(shards), openFile_(openFile) {
    for (const hdf5::Object& root : shards)
      for (const std::string& name : root.memberNames()) {
        if (name.starts_with(oldestContainer)) container_ = oldestContainer;
        if (name.contains('\\')) separator_ = "\\";
      }
  }

  void bind(Layer& layer, std::string path) {
    if (const Json* identity = identityOf(layer)) path = firstPaths_.try_emplace(identity->raw, path).first->second;
    if (layer.isModel()) bindLayers(layer, inside(path, container_));
    if (layer.kind == Layer::StackedCells) bindLayers(layer, inside(inside(path, "cell"), "cells"));
    if (layer.kind == Layer::TimeDistributed || layer.kind == Layer::Transparent)
      bind(layer.layers[0], inside(path, "layer"));
    if (layer.kind == Layer::Bidirectional) {
      bind(layer.layers[0], inside(path, "forward_layer"));
      bind(layer.layers[1], inside(path, "backward_layer"));
    }
    if (!layer.weights.empty()) bindOwn(layer, path);
  }

 private:
  // A layer that several models share is saved where it is first met. An archive's config marks such a layer.
  static const Json* identityOf(const Layer& layer) { return layer.entry->find("shared_object_id"); }

  bool isMetAgain(const Layer& layer) const {
    return identityOf(layer) && firstPaths_.contains(identityOf(layer)->raw);
  }

  std::optional<hdf5::Object> find(const std::string& path) const {
    for (const hdf5::Object& root : shards_)
      if (std::optional<hdf5::Object> found = root.find(path)) return found;
    return std::nullopt;
  }

  std::string inside(const std::string& path, std::string_view part) const {
    return path.empty() ? text(part) : text(path, separator_, part);
  }

  void bindLayers(Layer& model, const std::string& path) {
    std::map<std::string, int> counts;
    for (Layer& layer : model.layers) {
      if (layer.kind == Layer::Operation) continue;
      const std::string name = snakeCase(layer.className);
      int& count = counts[name];
      const std::string own = inside(path, count == 0 ? name : text(name, "_", count));
      // Keras 3 leaves the number of such a layer unused, and tf.keras gives it to the next one.
      const bool takesNumber = !isMetAgain(layer) || !find(own);
      bind(layer, own);
      // That container holds each layer with weights twice.
      if (takesNumber) count += container_ == oldestContainer && layer.hasWeights() ? 2 : 1;
    }
  }

  std::optional<Constant> variable(const std::string& path, int index) const {
    const std::optional<hdf5::Object> dataset = find(text(path, "/vars/", index));
    return dataset ? std::optional(dataset->constant()) : std::nullopt;
  }

  std::optional<Constant> vocabulary(std::string path) const {
    std::ranges::replace(path, '\\', '/');
    const SourcePtr file = openFile_(text("assets/", path, "/vocabulary.txt"));
    if (!file) return std::nullopt;
    Ints tokens;
    for (const std::string& line : splitAt('\n', readString(*file, 0, file->size())))
      tokens.push_back(Json::parse(line).integer());
    return Constant(Tensor::ofInts(DType::Int64, {std::ssize(tokens)}, tokens));
  }

  void bindOwn(Layer& layer, const std::string& path) {
    std::map<std::string_view, int> counts;
    for (auto& [row, value] : layer.weights) {
      const int index = counts[row->owner]++;
      value =
          variable(row->owner.empty() || layer.className.ends_with("Cell") ? path : inside(path, row->owner), index);
      if (row->name == "vocabulary") value = vocabulary(path);
      // tf.keras has the inner layers of attention under private names.
      if (!value) value = variable(inside(path, text("_", row->owner)), index);
    }
    // A model's JSON does not mark a shared layer, which is then known by its name.
    const auto [first, end] = bound_.equal_range(layer.name);
    if (layer.weights[0].value)
      bound_.emplace(layer.name, &layer);
    else if (std::distance(first, end) == 1 && isSameLayer(*first->second, layer))
      layer.weights = first->second->weights;
  }

  static bool isSameLayer(const Layer& a, const Layer& b) { return a.op == b.op && a.side == b.side; }

  const std::vector<hdf5::Object>& shards_;
  const OpenFile& openFile_;
  std::string_view container_ = "layers";  // tf.keras 2.13 has another
  std::string_view separator_ = "/";       // tf.keras on Windows has another, which makes one name of a path
  std::map<std::string_view, std::string> firstPaths_;  // by identity
  std::multimap<std::string, const Layer*> bound_;
};

}  // namespace

void bindByPath(Layer& model, const std::vector<hdf5::Object>& shards, const OpenFile& openFile) {
  Binder(shards, openFile).bind(model, "");
}

}  // namespace ferry::keras
